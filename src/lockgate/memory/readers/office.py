"""Opens the zip of XML parts that a DOCX or XLSX file is. Nothing is unpacked to disk or fetched."""

from __future__ import annotations

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple
from urllib.parse import unquote

from lxml import etree
from lxml.etree import _Element as Element

from lockgate.memory.readers.markup import check_nesting
from lockgate.memory.readers.reading import Reading


class Link(NamedTuple):
    """What a part refers to: another part's name, or an address outside the file."""

    kind: str
    target: str
    external: bool


class Package:
    """An Office file. Tags are matched without their namespace, which differs in the Strict flavour of the format."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        self._reading = reading
        with self._faults():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in self._zip.infolist()}
        self.main = next(iter(self.linked("", "officeDocument")), "")

    def links(self, name: str) -> dict[str, Link]:
        """A part's links by their ids. The name "" stands for the file itself."""
        folder, base = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{base}.rels")
        links = {}
        for link in self.tree(listing) if listing.lower() in self._parts else ():
            target, external = link.get("Target", ""), link.get("TargetMode") == "External"
            if not external:
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            links[link.get("Id", "")] = Link(link.get("Type", "").rpartition("/")[2], target, external)
        return links

    def linked(self, name: str, kind: str) -> list[str]:
        """The parts of one kind that a part refers to."""
        targets = {link.target for link in self.links(name).values() if link.kind == kind and not link.external}
        return sorted(target for target in targets if target.lower() in self._parts)

    def title(self) -> str:
        """The title in the file's properties."""
        return "".join(self.tree(name).findtext("{*}title") or "" for name in self.linked("", "core-properties"))

    def tree(self, name: str) -> Element:
        """A whole part."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
        with self._faults(), self._open(name) as part:
            root = etree.fromstring(part.read(), parser)
        self._refuse_entities(root)
        check_nesting(root, self._reading)
        return root

    def stream(self, name: str, *tags: str) -> Iterator[Element]:
        """Some elements of a part whose tree may be too large to hold. Each is emptied once the next is asked for."""
        with self._faults(), self._open(name) as part:
            wanted = [f"{{*}}{tag}" for tag in tags]
            found = etree.iterparse(part, tag=wanted, resolve_entities=False, no_network=True, remove_comments=True)
            for index, (_, element) in enumerate(found):
                if not index:
                    self._refuse_entities(element)
                yield element
                element.clear()
                if (before := element.getprevious()) is not None and (parent := element.getparent()) is not None:
                    parent.remove(before)

    def _open(self, name: str) -> IO[bytes]:
        part = self._parts.get(name.lower())
        if part is None:
            raise self._reading.damaged(f"{name} is missing")
        if part.flag_bits & 1:
            raise self._reading.refusal("is a password-protected archive. Unpack it, and read the files in it.")
        # zipfile stops at the stated size, but only for these two methods does it do so before unpacking.
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self._reading.damaged("it is compressed in a way that Office does not use")
        self._reading.spend("unzipped_bytes", part.file_size)
        with self._zip.open(part) as packed:
            xml = packed.read(part.file_size + 1)
        self._reading.spend("tags", xml.count(b"<"))
        return io.BytesIO(xml)

    def _refuse_entities(self, element: Element) -> None:
        if element.getroottree().docinfo.doctype:
            raise self._reading.refusal("declares XML entities, which Office never writes. Open it and save it again.")

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, etree.XMLSyntaxError) as error:
            raise self._reading.damaged(error) from None


def tag_of(element: Element) -> str:
    """An element's tag, without its namespace."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """An attribute, in whichever namespace it is."""
    for key, value in element.items() if element is not None else ():
        if key.rpartition("}")[2] == name:
            return value
    return default


def child(element: Element | None, path: str) -> Element | None:
    """The first element at a path such as "pPr/numPr"."""
    return None if element is None else element.find("{*}" + path.replace("/", "/{*}"))
