"""Imports Langflow's starter flows, runs each with a scripted model and loopback services, and counts the answers.

    python benchmarks/langflow_starters.py [--version 1.13.0 | --wheel FILE] [--verbose]

It exits with 1 if an edge is lost, or if fewer than 24 in 27 answer. Each flow is given only what its user would
give it: a model, a file, a database, documents in its knowledge base, and approvals. See docs/langflow.md.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from lockgate import Approve, Journal, LockgateError
from lockgate.compat.langflow import import_flow
from lockgate.flows import Edge, Flow, FlowHost, Node, compile_flow
from lockgate.flows.folder import Folder
from lockgate.flows.reading import read_json
from lockgate.testing import ScriptedModel, call

FACT = "Green tea is steeped for two minutes."
QUESTION = "How long is green tea steeped?"
ARGUMENTS = {"expression": "2 * 60", "code": "2 * 60", "path": "tea.txt", "timezone": "UTC", "table": "plans"}
TARGET = 24 / 27


class Services(BaseHTTPRequestHandler):
    """A SearXNG server, arXiv's API and a web page."""

    def do_GET(self):
        page = f"http://{self.headers['Host']}/tea"
        if self.path.startswith("/search"):
            kind, body = "application/json", json.dumps({"results": [{"title": "Tea", "url": page, "content": FACT}]})
        elif self.path.startswith("/api/query"):
            entry = f"<entry><id>{page}</id><title>Tea</title><summary>{FACT}</summary></entry>"
            kind, body = "application/atom+xml", f'<feed xmlns="http://www.w3.org/2005/Atom">{entry * 2}</feed>'
        else:
            kind, body = "text/html", f"<h1>Tea</h1><p>{FACT}</p>"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


class Diligent(ScriptedModel):
    """Calls each tool that it is offered, once, and then answers. It counts the calls, and keeps those that failed."""

    def __init__(self, flow, page):
        self.calls, self.failed, self._page = 0, [], page
        self._types = {node.id: node.type for node in flow.nodes}

    def complete(self, request):
        called = [made.name for message in request.messages for made in message.tool_calls]
        if (last := request.messages[-1]).role == "tool":
            self.calls += 1
            self.failed += [f"{called[-1]}: {last.content}"] * bool(last.error)
        todo = [tool for tool in request.tools if tool.name not in called]
        todo.sort(key=lambda tool: not tool.name.startswith(tuple(self._types)))  # A structured answer comes last.
        reply = call(todo[0].name, **self._arguments(todo[0])) if todo else FACT
        return ScriptedModel(lambda messages: reply).complete(request)

    def _arguments(self, tool):
        query = "SELECT * FROM plans" if self._types.get(tool.name) == "sql" else "green tea"
        known = ARGUMENTS | {"url": self._page, "query": query}
        return {name: known.get(name, value) for name, value in example(tool.parameters, tool.parameters).items()}


def example(schema, root):
    """A value that fits a JSON Schema. A tool's own arguments are left out where they may be."""
    if "$ref" in schema:
        return example(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return example(schema["anyOf"][0], root)
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        return {name: example(properties[name], root) for name in schema.get("required", properties)}
    if schema.get("type") == "array":
        return [example(schema.get("items", {}), root)]
    return {"integer": 2, "number": 2.0, "boolean": True}.get(schema.get("type"), FACT)


def starters(wheel):
    with zipfile.ZipFile(wheel) as archive:
        for path in sorted(archive.namelist()):
            if "/starter_projects/" in path and path.endswith(".json"):
                yield Path(path).name, archive.read(path)


def as_its_user_would(flow, page):
    """The flow with the default model and search, a file in each file node, and our page for those that it names."""
    fed, nodes = {edge.end for edge in flow.edges}, []
    for node in flow.nodes:
        values = {name: value for name, value in node.values.items() if name != "model"}
        if node.type == "file" and f"{node.id}.path" not in fed:
            values["path"] = "tea.txt"
        if values.get("provider") == "tavily":
            values = {"provider": "default"}
        if "url" in values:
            values["url"] = page
        if node.type == "embeddings":
            values["model"] = "none"
        nodes.append(node.but(values=values))
    return flow.but(nodes=nodes)


def fill(base, journal):
    """Put a document in a knowledge base that searches by keywords, so that no model has to be downloaded."""
    nodes = [
        Node(id="keywords", type="embeddings", values={"model": "none"}),
        Node(id="add", type="knowledge_ingest", values={"base": base, "input": FACT}),
    ]
    flow = Flow(name="fill", nodes=nodes, edges=[Edge("keywords.embeddings", "add.embeddings")])
    compile_flow(flow, journal=journal, approver=lambda request: Approve()).run()


def answer(flow, model, folder, page):
    """What the flow answers, on a journal of its own. Raises if it does not."""
    journal = Journal("memory://")
    for node in flow.nodes:
        if node.type == "sql":
            journal.vault.set(node.values["database"], f"sqlite:///{folder / 'plans.db'}")
        if node.type in ("knowledge_ingest", "knowledge_search"):
            fill(node.values.get("base", "documents"), journal)
    host = FlowHost(model=model, files=Folder(folder))
    run = compile_flow(as_its_user_would(flow, page), host=host, journal=journal, approver=lambda _: Approve()).run(
        QUESTION
    )
    if run.status != "done" or model.failed or not (run.output or "").strip():
        raise LockgateError(model.failed[0] if model.failed else f"It is {run.status}, with no answer. {run.reason}")
    return run.output


def set_up(home):
    """Start the services, and set what an operator would. Gives the user's folder, and a page's URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Services)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"127.0.0.1:{server.server_port}"
    for name in [name for name in os.environ if name.startswith("LOCKGATE_") or name.endswith("_API_KEY")]:
        del os.environ[name]
    os.environ |= {f"LOCKGATE_{name}_URL": f"http://{address}" for name in ("SEARXNG", "ARXIV", "WIKIPEDIA")}
    os.environ |= {"LOCKGATE_HOME": str(home / "state"), "LOCKGATE_NETWORK_INTERNAL_HOSTS": address}
    (folder := home / "files").mkdir()
    (folder / "tea.txt").write_text(FACT)
    with closing(sqlite3.connect(folder / "plans.db")) as database:
        database.executescript("CREATE TABLE plans (name, price); INSERT INTO plans VALUES ('Basic', 9);")
    return folder, f"http://{address}/tea"


def download(version, folder):
    command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:", "-d", folder]
    subprocess.run([*command, f"langflow-base=={version}"], check=True)
    return next(folder.glob("*.whl"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--version", default="1.13.0", help="of langflow-base, to download")
    parser.add_argument("--wheel", type=Path, help="one that is already here")
    parser.add_argument("--verbose", action="store_true", help="show each report and answer")
    options, total = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as home:
        wheel = options.wheel or download(options.version, Path(home))
        folder, page = set_up(Path(home))
        for name, raw in starters(wheel):
            data = read_json(raw, name)
            flow, report = import_flow(data, name=name)
            model, edges = Diligent(flow, page), len(data["data"]["edges"])
            try:
                said, outcome = answer(flow, model, folder, page), "answered"
            except LockgateError as error:
                said, outcome = "", " ".join(str(error).split())[:150]
            total.update(flows=1, edges=edges, kept=report.edges_kept, misfits=len(report.edges_to_fix))
            total.update(answered=bool(said), calls=model.calls, placeholders=len(report.placeholders))
            print(f"{flow.name:34.34} {report.edges_kept:2}/{edges:<2} edges {model.calls:2} tool calls  {outcome}")
            if options.verbose:
                print(f"{report}\n\n{said}\n")
    print(
        "\n{flows} starters: {kept} of {edges} edges kept ({misfits} fit no port), {placeholders} placeholders, "
        "{answered} answered, with {calls} tool calls.".format_map(total)
    )
    return total["kept"] < total["edges"] or total["answered"] < TARGET * total["flows"]


if __name__ == "__main__":
    sys.exit(main())
