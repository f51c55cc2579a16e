"""Chat models from Hugging Face that run in this process. torch is imported at the first call, not before."""

from lockgate.models.local.model import HuggingFaceChat

__all__ = ["HuggingFaceChat"]
