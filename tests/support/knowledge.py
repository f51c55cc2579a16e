"""An embedder that needs no model, and ingests that a test can kill."""

import os
import re
import signal
from zlib import crc32

from lockgate.memory.knowledge import KnowledgeBase
from lockgate.models.embeddings import Embedder

from support.processes import get_set

SAME_MEANING = {"money": "refund", "reimbursed": "refund", "holiday": "leave"}


class Words(Embedder):
    """A text's vector counts its words, and a token is a word. `seen` lists the documents' texts that it was given."""

    def __init__(self, name="words", dims=256, limit=None, before=None):
        self.name, self.seen, self.before = name, [], before
        self._dims, self._limit = dims, limit

    def token_limit(self):
        return self._limit

    def count_tokens(self, text):
        return len(text.split())

    async def compute(self, texts, query, driver):
        if not query and "quick brown fox" not in texts[0]:
            if self.before:
                self.before(self)
            self.seen += texts
        vectors = [[0] * self._dims for _ in texts]
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                vector[crc32(SAME_MEANING.get(word, word).encode()) % self._dims] += 1
        return vectors


def write(folder, **files):
    """Write files, named with "__" for "/" and a last "_" for "."."""
    for name, content in files.items():
        path = folder / ".".join(name.replace("__", "/").rsplit("_", 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def table(word, rows=300):
    """A CSV file that gives one chunk for each row, and so takes a batch of its own."""
    return "item,number\n" + "".join(f"{word},{number}\n" for number in range(rows))


def ingest_until_killed(parent, folder, write_number):
    """Ingest, and die in a transaction, after this many writes of rows."""
    from lockgate.journal.rows import Rows

    write_rows, writes = Rows.write, []

    def dying(self, values):
        write_rows(self, values)
        writes.append(self)
        if len(writes) == write_number:
            os.kill(os.getpid(), signal.SIGKILL)

    Rows.write = dying
    KnowledgeBase("docs", embedder=Words()).ingest(folder)


def ingest_in_a_race(parent, folder):
    get_set(parent)
    return KnowledgeBase("docs", embedder=Words()).ingest(folder).failed
