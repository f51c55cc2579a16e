"""Flows: programs as plain data. Opening or checking one runs nothing, and running one passes the gate."""

from lockgate.flows.catalog import Catalog
from lockgate.flows.checks import check
from lockgate.flows.component import Action, Code, Component, LongText, SecretName
from lockgate.flows.errors import InvalidFlow, NodeFailed, Problem
from lockgate.flows.format import Edge, Flow, Group, Node
from lockgate.flows.host import Host
from lockgate.flows.ports import Form, Tools
from lockgate.flows.runner import CompiledFlow, compile_flow
from lockgate.flows.stage import FlowRun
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
    "Form",
    "Group",
    "Host",
    "InvalidFlow",
    "LongText",
    "Node",
    "NodeFailed",
    "Problem",
    "SecretName",
    "Step",
    "Table",
    "Tools",
    "check",
    "compile_flow",
]
