"""Tool calling by JSON prompt, for models that have none of their own."""

from lockgate.models.prompted.model import JsonTools

__all__ = ["JsonTools"]
