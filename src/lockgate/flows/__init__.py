"""Flows: programs as plain data. Opening or checking one runs nothing, and running one passes the gate."""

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
