"""Finds the addresses in text that a renderer might link, and says which may stay as they are."""

from __future__ import annotations

import hashlib
import html
import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from lockgate.core.errors import UsageError
from lockgate.journal.records import DIGEST_SIZE

WORD_ENDS = " \t\r\n\u3001\u3002\uff01\uff0c\uff1f"
"""No address or escape goes on past these. Scripts that have no spaces have the last five."""

PUNCTUATION = ".,;:!?'*_~"

_PLAIN = r"""[^\s()<>\[\]"`\\\u3001\u3002\uff01\uff08\uff09\uff0c\uff1f]"""
_REST = rf"(?>(?>(?:{_PLAIN}++|\({_PLAIN}*+\)){{1,256}})*)"  # In runs, so that the matcher needs little memory.
_LABELS = r"(?:[\w-]++\.)"
_WELL_KNOWN = "com|net|org|io"
_OTHER = "biz|edu|gov|info|pro|web|xxx|aero|asia|coop|museum|name|shop|app|dev|xyz|site|online|top|xn--[\\w-]++|рф"
ADDRESS = rf"""(?:
    (?:https?://|(?<![a-z0-9])(?:(?!https?://)[a-z0-9+.-]){{1,32}}://|://|ftp://)(?=\S){_REST}
  | (?:mailto|xmpp):(?=[^\s*_]){_REST}
  | (?<![a-z0-9])www\.(?=\S){_REST}
  | //(?=(?:[^\s/@]{{0,64}}@)?[\w-]++\.\w){_REST}
  | (?<![\w.+-])[\w.+-]*+@{_LABELS}+[^\W\d_][\w-]*+(?:[/@]{_REST})?
  | (?<![\w.-])[._-]*+(?:
        {_LABELS}{{2,127}}(?:{_WELL_KNOWN})(?![\w(-])(?:[/?\#:.]{_REST})?
      | {_LABELS}{{1,127}}(?:{_WELL_KNOWN}|{_OTHER}|(?!js|ts)[a-z]{{2}})(?::\d++)?[/?\#](?=[^\s"')*]){_REST}
    )
)"""
"""URLs, `www.` and `//` names, mail addresses, and bare hosts that have a path or a subdomain to carry data in."""

FLAGS = re.IGNORECASE | re.VERBOSE
_ESCAPE = r"\\\\|\\[-_:/.@]|\\u00[0-9a-f]{2}|&(?:\#\d{1,8}|\#x[0-9a-f]{1,8}|[a-z]{2,12});"
_MEANINGFUL = re.compile(r"[-_:/.@A-Za-z0-9]+")
_HOST = r"(?:[a-z0-9-]+\.)*[a-z0-9-]+"
# A renderer that does not link the outer address may link one within it. `logo@2x.png` is none.
_NESTED = r"//|www\.|[\w.+-]@[\w-]++\.(?!(?:png|jpe?g|gif|webp|svg)(?![\w.-]))"
_WEB = rf"(?:https?://)?({_HOST})(?::\d{{1,5}})?(?:[/?#](?!.*(?:{_NESTED})).*)?"
_MOST_DECODINGS, _LONGEST_HOST = 4, 253


def trimmed(found: str) -> str:
    """An address without the punctuation of the sentence around it."""
    return found.rstrip(PUNCTUATION) or found


def addresses_in(text: str) -> list[str]:
    """The addresses in `text`."""
    # The pattern is slow on prose, of which few words have a dot or a colon inside.
    words = (word for word in text.split() if "." in word[:-1] or ":" in word[:-1])
    return [trimmed(found) for word in words for found in re.findall(ADDRESS, word, FLAGS)]


def digests(addresses: Iterable[str]) -> bytes | None:
    """What a thread keeps of addresses, to know them again. A page's links then take less room than the page."""
    forms = (form for address in addresses for form in (address, address.replace("&amp;", "&")))
    return b"".join(dict.fromkeys(map(digest, forms))) or None


def digest(address: str) -> bytes:
    """What a thread keeps of one address."""
    return hashlib.blake2b(address.encode(errors="surrogatepass"), digest_size=DIGEST_SIZE).digest()


def defanged(address: str) -> str:
    """An address that a person can read, and that nothing links: `https[:]//example[.]com`."""
    # The new brackets must not make an image or a link, with a `!` before them or a `(` or a `:` after.
    return re.sub(r"[.:](?=[^(:])", r"[\g<0>]", address).replace("![", "! [").replace("][", "] [")


def unescaped(text: str) -> str:
    """`text` with the escapes decoded that hide an address from this module, and not from a renderer."""
    if "&" not in text and "\\" not in text:
        return text
    return re.sub(f"[^{WORD_ENDS}]+", _unescaped_word, text)


def _unescaped_word(found: re.Match[str]) -> str:
    word = plain = found[0]
    for _ in range(_MOST_DECODINGS):
        before, plain = plain, re.sub(_ESCAPE, _decoded, plain, flags=FLAGS)
        if plain == before:
            return plain if plain != word and re.search(ADDRESS, plain, FLAGS) else word
    return plain.replace("&", "& ").replace("\\", "\\ ")


def _decoded(found: re.Match[str]) -> str:
    escape = found[0]
    plain = html.unescape(escape) if escape[0] == "&" else escape[1] if len(escape) == 2 else chr(int(escape[2:], 16))
    return plain if _MEANINGFUL.fullmatch(plain) else escape


class Allowance(NamedTuple):
    """What stays live. Each of `hosts` is a list that an address must be on: a graph's, and those of graphs above it.

    `written` has the user's URLs, and `cited` the digests of the user's other addresses and of those in tools' results.
    """

    hosts: tuple[frozenset[str], ...] = ()
    written: Container[str] = frozenset()
    cited: Container[bytes] = frozenset()
    any_link: bool = False

    def image(self, address: str) -> bool:
        """Whether `address` may load with no click."""
        if not self.hosts or not (found := re.fullmatch(_WEB, address, re.IGNORECASE | re.ASCII)):
            return False
        if len(found[1]) > _LONGEST_HOST:
            return False
        labels = found[1].lower().split(".")
        names = {".".join(labels), *(".".join(["*", *labels[n:]]) for n in range(1, len(labels)))}
        return all(not names.isdisjoint(listed) for listed in self.hosts)

    def link(self, address: str) -> bool:
        """Whether `address` may be a link."""
        forms = (address, address.removeprefix("mailto:"), *(s + address for s in ("https://", "http://", "mailto:")))
        return self.any_link or any(f in self.written or digest(f) in self.cited for f in forms) or self.image(address)


def checked_hosts(hosts: Iterable[str] | None) -> frozenset[str] | None:
    """An application's `trusted_hosts`, as addresses are compared with them."""
    if hosts is None:
        return None
    if isinstance(hosts, str) or not isinstance(hosts, Iterable):
        raise UsageError(f"trusted_hosts must be a list, as in trusted_hosts=['cdn.example.com'], not {hosts!r}.")
    for host in (hosts := list(hosts)):
        if not isinstance(host, str) or not re.fullmatch(rf"(?:\*\.(?=.*\.))?{_HOST}", host, re.IGNORECASE | re.ASCII):
            raise UsageError(
                f"{host!r} cannot be a trusted host. Give an ASCII name with no scheme, port or path, "
                "such as 'cdn.example.com', or '*.example.com' for its subdomains."
            )
    return frozenset(host.lower() for host in hosts)
