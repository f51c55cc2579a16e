"""Builds small PDF and DOCX files, so that no test needs an office program or a stored binary."""

import io
import zipfile

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SCAN = b"q 400 0 0 400 72 72 cm BI /W 1 /H 1 /CS /G /BPC 8 ID \x80 EI Q"
_LIGATURES = str.maketrans({"\ufb01": "\x01", "\ufb02": "\x03"})


def make_pdf(*pages, title=None, fields=None):
    """A PDF's bytes. A page is text (Windows-1252, with no wrapping of lines), or drawing commands such as `SCAN`.

    `fields` are the filled-in fields of a form on the first page.
    """
    widgets = b"".join(
        b"<< /Subtype /Widget /FT /Tx /Rect [72 72 200 90] /T %s /V %s >>" % (_string(name), _string(value))
        for name, value in (fields or {}).items()
    )
    kids = b" ".join(b"%d 0 R" % (5 + 2 * index) for index in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Count %d /Kids [%s] >>" % (len(pages), kids),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica"
        b" /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [1 /fi 3 /fl] >> >>",
        b"<< /Title %s >>" % _string(title or ""),
    ]
    for index, page in enumerate(pages):
        drawing = page if isinstance(page, bytes) else _typeset(page)
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >>"
            b" /Contents %d 0 R /Annots [%s] >>" % (len(objects) + 2, b"" if index else widgets)
        )
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(drawing), drawing))
    file, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = b"trailer\n<< /Size %d /Root 1 0 R /Info 4 0 R >>\nstartxref\n%d\n%%%%EOF\n"
    return file + table + trailer % (len(objects) + 1, len(file))


def _string(text):
    return b"<%s>" % text.translate(_LIGATURES).encode("cp1252").hex().encode()


def _typeset(text):
    lines = b" ".join(_string(line) + b" Tj T*" for line in text.splitlines())
    return b"BT /F 10 Tf 13 TL 50 740 Td %s ET" % lines if lines else b""


def make_zip(parts):
    """A zip file's bytes, from its members' names and contents."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzip(data):
    """A zip file's members, as text by name."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def paragraph(text, style=None, properties=""):
    """The XML of a Word paragraph. Text that starts with "<" is taken to be its runs."""
    styled = f'<w:pStyle w:val="{style}"/>' if style else ""
    return f"<w:p><w:pPr>{styled}{properties}</w:pPr>{text if text.startswith('<') else run(text)}</w:p>"


def run(text, properties=""):
    """The XML of a run of text in a Word paragraph."""
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def make_docx(*body, links=None, **parts):
    """A DOCX file's bytes, from its body's XML. `parts` holds the XML inside styles, numbering, footnotes and so on."""

    def part(tag, xml):
        return f'<w:{tag} xmlns:w="{WORD}" xmlns:r="{LINKS}" xmlns:mc="urn:compatibility">{xml}</w:{tag}>'

    def listing(*items):
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{"".join(items)}</Relationships>'

    def link(key, kind, target, mode="Internal"):
        return f'<Relationship Id="{key}" Type="{LINKS}/{kind}" Target="{target}" TargetMode="{mode}"/>'

    return make_zip(
        {
            "_rels/.rels": listing(link("main", "officeDocument", "word/document.xml")),
            "word/document.xml": part("document", f"<w:body>{''.join(body)}</w:body>"),
            "word/_rels/document.xml.rels": listing(
                *(link(kind, kind, f"{kind}.xml") for kind in parts),
                *(link(key, kind, target, "External") for key, (kind, target) in (links or {}).items()),
            ),
            **{f"word/{kind}.xml": part(kind, xml) for kind, xml in parts.items()},
        }
    )
