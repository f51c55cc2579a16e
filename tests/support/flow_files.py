"""Flows that have a folder of files, and models that say what they were given."""

from lockgate import Approve
from lockgate.flows import compile_flow
from lockgate.flows.folder import Folder

from support.flows import echo, flow_of, host_of


def in_folder(root, flow, script=echo, *components, **options):
    return compile_flow(flow, host=host_of(script, *components, files=Folder(root)), **options)


def with_tool(node, edges="", **more):
    """An agent that has `node` as its tool, under the id "it"."""
    ends = {"q": "chat_input", "a": "agent", "out": "text_output"}
    return flow_of(f"q.message > a.input; it.tool > a.tools; a.text > out.input; {edges}", it=node, **ends, **more)


def calling(*calls):
    """A model that makes these calls in turn, and then repeats the last result."""

    def script(messages):
        done = sum(message.role == "tool" for message in messages)
        return calls[done] if done < len(calls) else messages[-1].content

    return script


def approved(app, run):
    """A paused run, after its one request is approved."""
    [request] = run.pending
    return app.resume(run.thread, {request.id: Approve()})
