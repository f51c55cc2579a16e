"""Flows around one node `n` that has tools: as a step between a chat's ends, or as an agent's tool."""

from lockgate import Approve
from lockgate.flows import check, compile_flow

from support.flows import flow_of, host_of


def as_step(type, output="text", fed=None, /, **values):
    """`fed` is the input that gets the user's message."""
    nodes = {"n": (type, values), "out": "text_output", **({"q": "chat_input"} if fed else {})}
    return flow_of(f"n.{output} > out.input; {f'q.message > n.{fed}' if fed else ''}", **nodes)


def as_tool(type, /, **values):
    edges = "q.message > a.input; n.tool > a.tools; a.text > out.input"
    return flow_of(edges, q="chat_input", a="agent", n=(type, values), out="text_output")


def calling(flow, *calls, **host):
    """The flow, with a model that makes these calls in turn and then repeats the last result."""

    def script(messages):
        done = sum(message.role == "tool" for message in messages)
        return calls[done] if done < len(calls) else messages[-1].content

    return compile_flow(flow, host=host_of(script, **host))


def offered(flow):
    """The arguments that the agent's model may choose, by tool."""
    tools = compile_flow(flow, host=host_of()).wiring.given_tools("a")
    return {tool.name: tool.spec.parameters.get("properties", {}) for tool in tools}


def problems(flow, user=None, **host):
    return "\n".join(map(str, check(flow, host=host_of(**host), user=user)))


def approved(app, run):
    assert run.status == "paused"
    return app.resume(run.thread, {request.id: Approve() for request in run.pending})
