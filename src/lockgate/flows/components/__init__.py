"""The components that ship with Lockgate, as classes: for flows that are written in Python."""

from lockgate.flows.components.canvas import Note, Placeholder
from lockgate.flows.components.custom import Custom
from lockgate.flows.components.ends import ChatInput, ChatOutput, Schedule, TextInput, TextOutput, Webhook
from lockgate.flows.components.files import ReadFile, SaveFile
from lockgate.flows.components.knowledge import Embeddings, KnowledgeIngest, KnowledgeSearch
from lockgate.flows.components.logic import HumanInput, IfElse, Loop
from lockgate.flows.components.mcp import McpTools
from lockgate.flows.components.memory import Memory
from lockgate.flows.components.models import Agent, BatchRun, History, LanguageModel, StructuredOutput
from lockgate.flows.components.python import Python
from lockgate.flows.components.search import WebSearch
from lockgate.flows.components.smart_transform import SmartTransform
from lockgate.flows.components.sql import Sql
from lockgate.flows.components.sub_flow import SubFlow
from lockgate.flows.components.text import Convert, Parser, Prompt, SplitText
from lockgate.flows.components.utilities import Calculator, Clock
from lockgate.flows.components.web import ApiRequest, Url

__all__ = [
    "Agent",
    "ApiRequest",
    "BatchRun",
    "Calculator",
    "ChatInput",
    "ChatOutput",
    "Clock",
    "Convert",
    "Custom",
    "Embeddings",
    "History",
    "HumanInput",
    "IfElse",
    "KnowledgeIngest",
    "KnowledgeSearch",
    "LanguageModel",
    "Loop",
    "McpTools",
    "Memory",
    "Note",
    "Parser",
    "Placeholder",
    "Prompt",
    "Python",
    "ReadFile",
    "SaveFile",
    "Schedule",
    "SmartTransform",
    "SplitText",
    "Sql",
    "StructuredOutput",
    "SubFlow",
    "TextInput",
    "TextOutput",
    "Url",
    "WebSearch",
    "Webhook",
]
