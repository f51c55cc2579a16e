"""Langflow's exported flows, and the tweaks that its clients send. The code in an export is never run."""

from lockgate.compat.langflow.export import is_collection
from lockgate.compat.langflow.importer import Imported, import_flow, import_flows
from lockgate.compat.langflow.report import Report
from lockgate.compat.langflow.tweaks import translate_tweaks

__all__ = ["Imported", "Report", "import_flow", "import_flows", "is_collection", "translate_tweaks"]
