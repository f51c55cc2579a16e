"""Talks to the hub through its own client, and so shares that client's cache, token and variables."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import huggingface_hub as hub
from huggingface_hub import errors
from tqdm import tqdm

from lockgate.core.errors import ModelError, describe
from lockgate.core.progress import Bar
from lockgate.core.text import visible
from lockgate.models.hub.pins import COMMIT
from lockgate.models.hub.source import Source

_PATIENCE_SECONDS = 30


class Offer(NamedTuple):
    """What the hub says of a file. `digest` is the SHA-256 of a large one, and the Git id of a small one."""

    size: int
    digest: str

    def is_met_by(self, path: Path, sha256: str) -> bool:
        """Whether the file at `path`, which has this hash, is the one on offer."""
        if len(self.digest) == len(sha256):
            return self.digest == sha256
        data = path.read_bytes()
        return self.digest == hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def listing(source: Source) -> tuple[str, list[str]]:
    """The commit that the source's revision now stands for, and its files."""
    with _explained(source):
        api = hub.HfApi(endpoint=_endpoint())
        info = api.model_info(source.repository, revision=source.revision, timeout=_PATIENCE_SECONDS)
    is_exact = COMMIT.fullmatch(source.revision or "")
    if not info.sha or not COMMIT.fullmatch(info.sha) or (is_exact and info.sha != source.revision):
        raise ModelError(f"The hub answered for {source} with the commit {info.sha!r}. Check HF_ENDPOINT.")
    return info.sha, [sibling.rfilename for sibling in info.siblings or ()]


def offer(source: Source, commit: str, name: str) -> Offer:
    """The size and hash that the hub gives for a file."""
    with _explained(source):
        url = hub.hf_hub_url(source.repository, name, revision=commit, endpoint=_endpoint())
        facts = hub.get_hf_file_metadata(url, timeout=_PATIENCE_SECONDS, endpoint=_endpoint())
    return Offer(facts.size or 0, facts.etag or "")


def cache_folder() -> Path:
    """Where downloads are kept."""
    return Path(os.environ.get("HF_HUB_CACHE") or hub.constants.HF_HUB_CACHE).expanduser()


def cached(source: Source, commit: str, name: str) -> Path | None:
    """A file that has been downloaded. This uses no network."""
    found = hub.try_to_load_from_cache(source.repository, name, cache_dir=cache_folder(), revision=commit)
    return Path(found) if isinstance(found, str) else None


def download(source: Source, commit: str, name: str, bar: Bar) -> Path:
    """Download a file into the cache."""

    class Relay(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # Or tqdm starts a thread.

        def __init__(self, *args: Any, initial: float = 0, total: float | None = None, **ignored: Any) -> None:
            super().__init__(total=total, file=io.StringIO(), disable=True)
            bar.advance(initial)

        def update(self, n: float | None = 1) -> None:
            bar.advance(n or 0)

    with _explained(source):
        path = hub.hf_hub_download(
            source.repository, name, revision=commit, cache_dir=cache_folder(), endpoint=_endpoint(), tqdm_class=Relay
        )
    return Path(path)


def _endpoint() -> str | None:
    """The client reads its variables once, when it is imported."""
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError, errors.EntryNotFoundError) as error:
        raise ModelError(f"Cannot download {source}: {_cause_and_fix(error)}") from None


def _cause_and_fix(error: BaseException) -> str:
    # The client reports whatever kept it from the hub as a file that is missing from the cache.
    while isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.OfflineModeIsEnabled) or hub.is_offline_mode():
        return "HF_HUB_OFFLINE is set, and the model is not in the cache. Unset it for one run, or name a folder."
    if isinstance(error, errors.GatedRepoError):
        return "it is gated. Accept its terms on its page at the hub, and set HF_TOKEN."
    if isinstance(error, errors.RevisionNotFoundError):
        return "the hub has no such revision. Give a commit, tag or branch that it has after the @."
    if isinstance(error, errors.RepositoryNotFoundError):
        return "the hub has no such model. Check its name, set HF_TOKEN if it is private, or start a folder's with ./"
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        fix = "Try again later." if status == 429 or status >= 500 else "Check its name, HF_TOKEN and HF_ENDPOINT."
        return f"the hub answered with HTTP {status}. {fix}"
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
        return f"{error.strerror} in {cache_folder()}. Fix that, or set HF_HUB_CACHE to another folder."
    detail = visible(" ".join(describe(error).split())[:200])
    return (
        f"the hub could not be reached, or broke off ({detail}). Check the network and HF_ENDPOINT, or name a folder."
    )
