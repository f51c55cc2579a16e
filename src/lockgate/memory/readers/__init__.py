"""Turns text, Markdown, HTML, PDF, DOCX, CSV and XLSX files into sections of text, each with a place to cite."""

from lockgate.memory.readers.document import Document, FileTooLarge, ReadLimits, Section, UnreadableFile
from lockgate.memory.readers.formats import SUFFIXES, html_to_markdown, read_document

__all__ = [
    "SUFFIXES",
    "Document",
    "FileTooLarge",
    "ReadLimits",
    "Section",
    "UnreadableFile",
    "html_to_markdown",
    "read_document",
]
