"""Langflow's exported flows, and the tweaks that its clients send. The code in an export is never run."""

from lockgate.compat.langflow.importer import Imported, import_flow, import_flows
from lockgate.compat.langflow.report import Entry, Report, Unconverted
from lockgate.compat.langflow.tweaks import translate_tweaks

__all__ = ["Entry", "Imported", "Report", "Unconverted", "import_flow", "import_flows", "translate_tweaks"]
