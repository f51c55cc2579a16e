"""What the interpreter that tests fork has imported already. A test of a cold start runs a new process instead."""

import gc
from importlib import import_module

from lockgate.cli.program import COMMANDS

_LIBRARIES = ("pytest", "pydantic.main", "pydantic.json_schema", "cedarpy", "jsonschema_rs", "rich.panel", "rich.table")
_CLIENTS = ("openai.resources.chat", "genai_prices.data", "mcp", "uvicorn")
_OWN = ("client", "flows", "flows.assistant", "memory.knowledge", "models.chat.model", "server.app", "toolbox")
_OWN += ("server.serving", "cli.evaluate_run", "evals.files.suites")

for _name in (*_LIBRARIES, *_CLIENTS, "support.errand", *(f"lockgate.{name}" for name in _OWN)):
    import_module(_name)
for _place in COMMANDS.values():
    import_module(_place.partition(":")[0])
gc.freeze()
