"""Flows: programs as plain data. Opening or checking one runs nothing, and running one passes the gate.

Each name is imported when it is first used, so that reading a file does not load every component.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lockgate.flows.catalog import Catalog
    from lockgate.flows.checks import check
    from lockgate.flows.component import Action, Code, Component, LongText, SecretName
    from lockgate.flows.components.custom import Trial, try_custom
    from lockgate.flows.errors import InvalidFlow, NodeFailed, Problem
    from lockgate.flows.export import to_python
    from lockgate.flows.folder import Folder
    from lockgate.flows.format import Edge, Flow, Group, Node
    from lockgate.flows.host import FileStore, FlowHost, FoundFlow
    from lockgate.flows.leaks import without_secrets
    from lockgate.flows.local import host_for, open_flow
    from lockgate.flows.ports import Form, Tools
    from lockgate.flows.risk.analysis import ActionRisk, EdgeRisk, NodeRisk, Risk, RiskPath, analyse
    from lockgate.flows.risk.guards import Guard
    from lockgate.flows.runner import CompiledFlow, compile_flow
    from lockgate.flows.stage import FlowRun
    from lockgate.flows.standing import StandingGrant, StandingGrants
    from lockgate.flows.step import Step
    from lockgate.flows.values import Data, File, Files, Table
else:
    _NAMES = {
        "catalog": ["Catalog"],
        "checks": ["check"],
        "component": ["Action", "Code", "Component", "LongText", "SecretName"],
        "components.custom": ["Trial", "try_custom"],
        "errors": ["InvalidFlow", "NodeFailed", "Problem"],
        "export": ["to_python"],
        "folder": ["Folder"],
        "format": ["Edge", "Flow", "Group", "Node"],
        "host": ["FileStore", "FoundFlow", "FlowHost"],
        "leaks": ["without_secrets"],
        "local": ["host_for", "open_flow"],
        "ports": ["Form", "Tools"],
        "risk.analysis": ["ActionRisk", "EdgeRisk", "NodeRisk", "Risk", "RiskPath", "analyse"],
        "risk.guards": ["Guard"],
        "runner": ["CompiledFlow", "compile_flow"],
        "stage": ["FlowRun"],
        "standing": ["StandingGrant", "StandingGrants"],
        "step": ["Step"],
        "values": ["Data", "File", "Files", "Table"],
    }

    def __getattr__(name):
        for module in (module for module, names in _NAMES.items() if name in names):
            return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Action",
    "ActionRisk",
    "Catalog",
    "Code",
    "CompiledFlow",
    "Component",
    "Data",
    "Edge",
    "EdgeRisk",
    "File",
    "FileStore",
    "Files",
    "Flow",
    "FlowHost",
    "FlowRun",
    "Folder",
    "Form",
    "FoundFlow",
    "Group",
    "Guard",
    "InvalidFlow",
    "LongText",
    "Node",
    "NodeFailed",
    "NodeRisk",
    "Problem",
    "Risk",
    "RiskPath",
    "SecretName",
    "StandingGrant",
    "StandingGrants",
    "Step",
    "Table",
    "Tools",
    "Trial",
    "analyse",
    "check",
    "compile_flow",
    "host_for",
    "open_flow",
    "to_python",
    "try_custom",
    "without_secrets",
]
