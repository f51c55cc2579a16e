"""The components that ship with Lockgate."""

from lockgate.flows.components.canvas import Note, Placeholder
from lockgate.flows.components.ends import ChatInput, ChatOutput, Schedule, TextInput, TextOutput, Webhook
from lockgate.flows.components.logic import HumanInput, IfElse, Loop
from lockgate.flows.components.models import Agent, BatchRun, History, LanguageModel, StructuredOutput
from lockgate.flows.components.text import Convert, Parser, Prompt, SplitText

__all__ = [
    "Agent",
    "BatchRun",
    "ChatInput",
    "ChatOutput",
    "Convert",
    "History",
    "HumanInput",
    "IfElse",
    "LanguageModel",
    "Loop",
    "Note",
    "Parser",
    "Placeholder",
    "Prompt",
    "Schedule",
    "SplitText",
    "StructuredOutput",
    "TextInput",
    "TextOutput",
    "Webhook",
]
