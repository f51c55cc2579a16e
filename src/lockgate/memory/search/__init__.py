"""Ranks texts by keywords and by meaning, in this process, so that nothing searchable is stored in the clear."""

from lockgate.memory.search.index import Hit, SearchIndex
from lockgate.memory.search.terms import TERMS_VERSION, pack_terms

__all__ = ["TERMS_VERSION", "Hit", "SearchIndex", "pack_terms"]
