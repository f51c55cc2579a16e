"""`lockgate mcp`."""

import click


@click.group()
def mcp() -> None:
    """Manage mcp."""
