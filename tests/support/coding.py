"""What the tests of components that run code or other flows share."""

import pytest

from lockgate.flows import InvalidFlow, check
from lockgate.flows.host import FoundFlow
from lockgate.toolbox.code import workers

from support.flows import echo, flow_of, host_of

CHAT = {"q": "chat_input", "out": "chat_output"}


@pytest.fixture(scope="module", autouse=True)
def warm_workers():
    """One worker serves a module's tests, and none is left after them."""
    yield
    workers.close_idle()


def with_agent(edges="", **nodes):
    """A chat with the agent `a`, whose tool is the node `t`."""
    return flow_of(f"q.message > a.input; a.text > out.input; t.tool > a.tools; {edges}", a="agent", **CHAT, **nodes)


def relaying(*calls):
    """A model that makes these calls, and then answers with the last result."""
    return lambda messages: list(calls) if messages[-1].role == "user" else messages[-1].content


def errors_of(flow, host=None):
    return [str(problem) for problem in check(flow, host=host or host_of()) if not problem.is_warning]


def library(flows, script=echo, *components, grants=None, **more):
    """A host that finds these flows by name. `grants` has the standing ones of each."""

    def find(ref):
        if ref not in flows:
            raise InvalidFlow(f"There is no flow {ref!r}.")
        return FoundFlow(ref, flows[ref], host, (grants or {}).get(ref, ()))

    host = host_of(script, *components, flows=find, **more)
    return host
