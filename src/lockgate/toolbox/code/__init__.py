"""Python that a model writes, run in Monty: by itself, or as a program that calls tools."""

from lockgate.toolbox.code.tool import python

__all__ = ["python"]
