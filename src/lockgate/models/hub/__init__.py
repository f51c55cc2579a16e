"""Gets a model's files, from the Hugging Face hub or from a folder, and vouches for them.

`source` and `pins` need no extra. `files` imports the hub's client.
"""

from importlib.util import find_spec

_PACKAGES = {
    "local": ("huggingface_hub", "tokenizers", "torch", "transformers", "safetensors", "jinja2"),
    "knowledge": ("huggingface_hub", "tokenizers", "numpy", "onnxruntime"),
}


def is_installed(extra: str) -> bool:
    """Whether the packages that run this extra's models are there. This imports none of them."""
    return all(map(find_spec, _PACKAGES[extra]))
