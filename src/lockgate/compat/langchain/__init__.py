"""LangChain's messages, models, tools and runnables. Importing this makes them work throughout Lockgate."""

from lockgate.compat.extras import require_langchain

require_langchain("lockgate.compat.langchain")

from lockgate.compat.langchain import registration  # noqa: E402
from lockgate.compat.langchain.tools import declare  # noqa: E402

__all__ = ["declare"]

registration.install()
