"""The Assistant: an agent that builds and edits a flow from a request in words."""

from lockgate.flows.assistant.agent import assistant
from lockgate.flows.assistant.drafts import Draft, Drafts, FlowFile, Outdated

__all__ = ["Draft", "Drafts", "FlowFile", "Outdated", "assistant"]
