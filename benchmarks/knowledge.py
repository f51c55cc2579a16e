"""Measures a knowledge base of 100,000 chunks: a search, and opening the base in a new process.

    python benchmarks/knowledge.py [--chunks N] [--keep FOLDER]

It exits with 1 if the 95th percentile of a search is not under 50 ms. Queries are embedded by the default local
model. The stored vectors are random, since embedding that much text takes long, and an exact search costs the same
whatever they are. See docs/knowledge.md.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lockgate.memory.knowledge import KnowledgeBase
from lockgate.models.embeddings import Embedder, LocalEmbedder

TARGET_MS = 50
SEARCHES = 200
CHUNKS_PER_FILE, WORDS_PER_CHUNK, VOCABULARY = 50, (60, 180), 200_000
COMMON = (
    "the of and to a in is that for it with as was on be by at this from or not all new more time one about other "
    "will each year work use order service people may between customer report first after price number system"
)


class Language:
    """Words whose frequencies follow Zipf's law. The most common are English, and are in nearly every chunk."""

    def __init__(self, seed):
        syllables, spelling = [c + v for c in "bcdfghklmnprstvwz" for v in "aeiou"], np.random.default_rng(0)
        made_up = (
            "".join(syllables[s] for s in row[: 2 + row[0] % 3]) for row in spelling.integers(85, size=(10**6, 4))
        )
        self.words = np.array(list(dict.fromkeys([*COMMON.split(), *made_up]))[:VOCABULARY], object)
        self.shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1))
        self.chance = np.random.default_rng(seed)

    def say(self, least, most):
        draws = self.chance.random(self.chance.integers(least, most + 1)) * self.shares[-1]
        return " ".join(self.words[np.searchsorted(self.shares, draws)])

    def document(self):
        return "\n\n".join(f"## {self.say(2, 4)}\n\n{self.say(*WORDS_PER_CHUNK)}." for _ in range(CHUNKS_PER_FILE))


class RandomVectors(Embedder):
    """Passes for the local model, by asking it for the one text with which a base recognises its embedder."""

    def __init__(self):
        self.real, self.chance = LocalEmbedder(), np.random.default_rng(0)
        self.name = self.real.name

    def count_tokens(self, text):
        return len(text.split())

    async def compute(self, texts, query, driver):
        if len(texts) == 1:
            return await self.real.compute(texts, query, driver)
        return self.chance.standard_normal((len(texts), 384))


def timed(fn, *args, **kwargs):
    """Seconds of wall time and of CPU time, and the result."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = fn(*args, **kwargs)
    return time.perf_counter() - wall, time.process_time() - cpu, result


def show(label, wall, cpu, note=""):
    print(f"{label:44} {wall:7.2f} s  (CPU {cpu:.2f} s)  {note}", flush=True)


def build(home, chunks):
    folder, language = home / "files", Language(seed=1)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(chunks // CHUNKS_PER_FILE):
        if not (path := folder / f"{number}.md").exists():
            path.write_text(language.document())
    kb = KnowledgeBase("bench", embedder=RandomVectors())
    for label in ("ingest, without the model's work", "ingest again"):
        show(label, *timed(kb.ingest, folder))
    sizes = [document.chunks for document in kb.documents()]
    on_disk = sum(path.stat().st_size for path in home.rglob("*.db"))
    print(f"{sum(sizes):,} chunks in {len(sizes):,} files; the journal has {on_disk / 1e6:.0f} MB", flush=True)


def peak_megabytes():
    if sys.platform == "linux":  # There, getrusage also counts the parent as it was before this program began.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def percentiles(label, kb, queries):
    """Prints a row, and returns the 95th percentile of the wall time."""
    walls, cpus, found = zip(*(timed(kb.search, query) for query in queries), strict=True)
    assert all(len(passages) == 5 and passages[0].text for passages in found)
    (median, p95), (cpu_median, cpu_p95) = (
        (1e3 * statistics.median(times), 1e3 * statistics.quantiles(times, n=20)[-1]) for times in (walls, cpus)
    )
    print(f"{label:44} median {median:5.1f} ms, p95 {p95:5.1f} ms  (CPU {cpu_median:.1f}, {cpu_p95:.1f})", flush=True)
    return p95


def measure():
    show("load the model", *timed(LocalEmbedder().load)[:2], f"peak memory {peak_megabytes():.0f} MB")
    kb = KnowledgeBase("bench")
    show("open the base, and search once", *timed(kb.search, "price")[:2], f"peak memory {peak_megabytes():.0f} MB")
    language, common = Language(seed=2), COMMON.split()
    usual = [language.say(4, 14) for _ in range(SEARCHES)]
    worst = [" ".join(language.chance.choice(common[20:], 12, replace=False)) for _ in range(SEARCHES)]
    slowest = max(percentiles("search, 4 to 14 words", kb, usual), percentiles("search, 12 common words", kb, worst))
    KnowledgeBase("bench").ingest(texts={"note": language.say(*WORDS_PER_CHUNK) + str(time.time())})
    wall, cpu, _ = timed(kb.search, usual[0])
    print(f"{'search, just after a document changed':44} {1e3 * wall:12.1f} ms  (CPU {1e3 * cpu:.1f})")
    return 0 if slowest < TARGET_MS else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--chunks", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the base here, or use the one that is here")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        return measure()
    with tempfile.TemporaryDirectory() as scratch:
        home = (args.keep or Path(scratch)).resolve()
        os.environ |= {"LOCKGATE_HOME": str(home), "LOCKGATE_JOURNAL": f"sqlite:///{home / 'bench.db'}"}
        build(home, args.chunks)
        return subprocess.run([sys.executable, __file__, "--measure"], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
