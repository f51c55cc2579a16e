"""`lockgate extensions`."""

import click


@click.group()
def extensions() -> None:
    """Manage extensions."""
