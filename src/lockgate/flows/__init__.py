"""Flows: programs as plain data. Opening or checking one runs nothing, and running one passes the gate.

Each name is imported when it is first used, so that reading a file does not load every component.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lockgate.flows.catalog import Catalog
    from lockgate.flows.checks import check
    from lockgate.flows.component import Action, Code, Component, LongText, SecretName
    from lockgate.flows.errors import InvalidFlow, NodeFailed, Problem
    from lockgate.flows.export import to_python
    from lockgate.flows.folder import Folder
    from lockgate.flows.format import Edge, Flow, Group, Node
    from lockgate.flows.host import Host
    from lockgate.flows.leaks import without_secrets
    from lockgate.flows.local import open_flow
    from lockgate.flows.ports import Form, Tools
    from lockgate.flows.risk import analyse
    from lockgate.flows.runner import CompiledFlow, compile_flow
    from lockgate.flows.stage import FlowRun
    from lockgate.flows.standing import StandingGrants
    from lockgate.flows.step import Step
    from lockgate.flows.values import Data, File, Files, Table
else:
    _NAMES = {
        "catalog": ["Catalog"],
        "checks": ["check"],
        "component": ["Action", "Code", "Component", "LongText", "SecretName"],
        "errors": ["InvalidFlow", "NodeFailed", "Problem"],
        "export": ["to_python"],
        "folder": ["Folder"],
        "format": ["Edge", "Flow", "Group", "Node"],
        "host": ["Host"],
        "leaks": ["without_secrets"],
        "local": ["open_flow"],
        "ports": ["Form", "Tools"],
        "risk": ["analyse"],
        "runner": ["CompiledFlow", "compile_flow"],
        "stage": ["FlowRun"],
        "standing": ["StandingGrants"],
        "step": ["Step"],
        "values": ["Data", "File", "Files", "Table"],
    }

    def __getattr__(name):
        for module in (module for module, names in _NAMES.items() if name in names):
            return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Action",
    "Catalog",
    "Code",
    "CompiledFlow",
    "Component",
    "Data",
    "Edge",
    "File",
    "Files",
    "Flow",
    "FlowRun",
    "Folder",
    "Form",
    "Group",
    "Host",
    "InvalidFlow",
    "LongText",
    "Node",
    "NodeFailed",
    "Problem",
    "SecretName",
    "StandingGrants",
    "Step",
    "Table",
    "Tools",
    "analyse",
    "check",
    "compile_flow",
    "open_flow",
    "to_python",
    "without_secrets",
]
