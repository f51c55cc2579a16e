"""The real models that the `local_model` tests run. Run this file to download them."""

import pytest

from lockgate.models.embeddings import encoder
from lockgate.models.hub import download
from lockgate.models.hub.files import fetch
from lockgate.models.hub.pins import DEFAULT_EMBEDDER
from lockgate.models.hub.source import Source
from lockgate.models.local import contents

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REFERENCE = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


@pytest.fixture
def no_downloads(monkeypatch):
    """Models come from the cache, or the test fails."""

    def refuse(source, *args):
        raise AssertionError(f"{source} is not in the cache. Run: python tests/support/local_models.py")

    for name in ("listing", "download"):
        monkeypatch.setattr(download, name, refuse)


if __name__ == "__main__":
    from huggingface_hub import hf_hub_download

    fetch(Source(DEFAULT_EMBEDDER), encoder.KIND)
    fetch(Source(TINY), contents.KIND)
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        hf_hub_download(REFERENCE[0], name, revision=REFERENCE[1])
