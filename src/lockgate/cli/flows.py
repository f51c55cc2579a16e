"""`lockgate flows`. Its commands load the components, which `lockgate --help` need not wait for."""

import click

from lockgate.cli.program import OnDemand

_COMMANDS = {
    "assist": "lockgate.cli.flows_assist:assist",
    "check": "lockgate.cli.flows_review:check",
    "components": "lockgate.cli.flows_review:components",
    "export": "lockgate.cli.flows_files:export",
    "grant": "lockgate.cli.flows_review:grant",
    "import": "lockgate.cli.flows_files:import_",
    "new": "lockgate.cli.flows_files:new",
    "revoke": "lockgate.cli.flows_review:revoke",
    "run": "lockgate.cli.flows_run:run",
    "templates": "lockgate.cli.flows_review:list_templates",
}


@click.group(commands=OnDemand(_COMMANDS))
def flows() -> None:
    """Check, run, import and export flows."""
