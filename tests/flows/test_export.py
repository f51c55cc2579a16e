import ast
import io
import json
import random
import re
import subprocess
import sys
import tokenize
from types import ModuleType

import pytest

from lockgate import Answer, Approve, LockgateError, UsageError, tool
from lockgate.core.errors import OutsideRun
from lockgate.flows import Edge, Flow, InvalidFlow, Node, compile_flow, program
from lockgate.flows.components import Agent, ChatInput, ChatOutput
from lockgate.flows.export import to_python
from lockgate.flows.local import host_for, open_flow
from lockgate.flows.templates import templates
from lockgate.testing import call

from support.flows import echo, flow_of, host_of, mailer
from support.parts import Inbox, Jot, Mail, done

CHAT = {"q": "chat_input", "out": "chat_output"}
PARTS = Mail, Jot, Inbox


def loaded(source, host, monkeypatch):
    """The module that an export is, read from its bytes as Python would."""
    monkeypatch.setattr("lockgate.flows.local.host_for", lambda path: host)
    module = ModuleType("exported")
    module.__file__ = "exported.py"
    exec(compile(source.encode(), module.__file__, "exec"), vars(module))
    return module


def both(flow, monkeypatch, script=echo):
    host = host_of(script, *PARTS)
    return compile_flow(flow, host=host), loaded(to_python(flow, host=host), host, monkeypatch).flow


def outcome(app, message, **options):
    """What a run comes to if all is approved, and each question gets its first choice, and what it asked."""
    done.clear()
    asked = []
    try:
        run = app.run(message, **options)
        while run.pending:
            asked += [(request.tool or "", json.dumps(request.args or request.value)) for request in run.pending]
            answers = {
                r.id: Answer(r.value.get("choices", ["Yes"])[0]) if r.kind == "question" else Approve()
                for r in run.pending
            }
            run = app.resume(run.thread, answers)
    except LockgateError as error:
        return type(error), asked
    said, skipped = [(m.role, m.content) for m in run.messages], sorted(each.tool for each in run.skipped)
    return (run.status, list(run.outputs.items()), said, sorted(done), skipped), sorted(asked)


def use_a_tool(messages):
    """Calls the tool that the instructions name, once."""
    if messages[0].role == "system" and messages[0].content.startswith("n") and messages[-1].role != "tool":
        return call(messages[0].content, body="by a model")
    return echo(messages)


def random_flow(seed, loops):
    """With loops, only one node speaks, since the engine would interleave the others with the passes."""
    rng, nodes, edges = random.Random(seed), {"q": "chat_input"}, []

    def add(type, values, **inputs):
        id = f"n{rng.randrange(100)}-{len(nodes)}"
        nodes[id] = type, values
        edges.extend(f"{start} > {id}.{name}" for name, starts in inputs.items() for start in starts)
        return id

    def grow(ends, count, depth):
        def some():
            return rng.sample(ends[-5:], min(len(ends), rng.choice([1, 1, 1, 2, 3])))

        for _ in range(count):
            kinds = ["prompt", "if", "if", "model", "agent", "mail", "jot", "ask", "convert", "inbox"]
            match rng.choice([*kinds, *(["loop"] * 2 * (depth < 2) if loops else ["out", "out"])]):
                case "prompt":
                    ends.append(add("prompt", {"template": "{a}+{b c}"}, **{"a": some(), "b c": some()}) + ".text")
                case "if":
                    id = add("if_else", {"test": "contains", "compare": rng.choice("ab+<")}, input=some())
                    ends += rng.sample([f"{id}.true", f"{id}.false"], rng.choice([1, 2, 2]))
                case "model":
                    offered = [add("model", {"temperature": 0.5}) + ".model"] * rng.randrange(2)
                    ends.append(add("model", {}, input=some(), model=offered) + ".text")
                case "agent":
                    mail = add("mail", {}, to=some())
                    id = add("agent", {"instructions": mail}, input=some(), tools=[f"{mail}.tool"])
                    ends += rng.sample([f"{id}.text", f"{id}.data"], rng.choice([1, 2]))
                case "mail":
                    ends.append(add("mail", {"to": "a@example.com"}, body=some()) + ".text")
                case "jot":
                    ends.append(add("jot", {}, body=some()) + ".text")
                case "inbox":
                    ends.append(add("inbox", {}, folder=some()) + ".text")
                case "ask":
                    choices = rng.sample(["Go", "No", "Not now"], 3)
                    id = add("human_input", {"question": "Well?", "choices": choices}, subject=some())
                    ends += [f"{id}.{name}" for name in rng.sample([*choices, "answer"], rng.randint(1, 4))]
                case "convert":
                    ends.append(add("convert", {"to": "table", "parse": False}, input=some()) + ".table")
                case "out":
                    add(rng.choice(["chat_output", "text_output"]), {}, input=some())
                case "loop":
                    chunks = add("split_text", {"size": 400}, input=some()) + ".chunks"
                    more = add("convert", {"to": "table", "parse": False}, input=some()) + ".table"
                    id = add("loop", {}, items=[chunks, more])
                    first = add("prompt", {"template": "{x}/{y}"}, x=[f"{id}.item"], y=some())
                    inner = grow([f"{first}.text"], rng.randint(0, 3), depth + 1)
                    edges.extend(f"{end} > {id}.result" for end in inner[-2:])
                    ends.append(f"{id}.done")
        return ends

    add("chat_output", {}, input=grow(["q.message"], rng.randint(2, 8), 0)[-3:])
    return flow_of(";".join(edges), **nodes)


@pytest.mark.parametrize("seed", range(9))
def test_random_flows_give_the_same_results_and_ask_the_same(seed, monkeypatch):
    as_data, as_code = both(random_flow(seed, loops=seed % 3 == 0), monkeypatch, use_a_tool)
    for message, options in (("a", {}), ("b", {"dry_run": seed % 2 == 0})):
        (result, asked), (expected, expected_asked) = (outcome(app, message, **options) for app in (as_code, as_data))
        assert result == expected
        # A result taints the calls after it, also those that the engine makes in the same step.
        more = [each for each in asked if each not in expected_asked]
        assert [each for each in asked if each not in more] == expected_asked
        assert all(type(as_data.wiring.parts[name].component) is Jot for name, _ in more)


def test_within_a_step_an_action_goes_before_what_would_taint_it(monkeypatch):
    flow = flow_of("q.message > a.folder; q.message > b.body; a.text > out.input", a="inbox", b="jot", **CHAT)
    as_data, as_code = both(flow, monkeypatch)
    assert outcome(as_code, "x") == outcome(as_data, "x")
    assert outcome(as_code, "x")[1] == []


def test_an_action_of_a_later_step_asks_even_with_no_edge_from_the_source(monkeypatch):
    edges = "q.message > z.folder; q.message > p.x; p.text > b.body"
    flow = flow_of(edges, q="chat_input", p=("prompt", {"template": "{x}"}), b="jot", z="inbox")
    for app in both(flow, monkeypatch):
        assert [request.tool for request in app.run("x").pending] == ["b"]


def test_branches_and_loops_are_statements():
    flow = flow_of(
        """q.message > urgent.input; urgent.true > writer.input; mail.tool > writer.tools; urgent.false > each.items
        each.item > sum.input; sum.text > each.result; each.done > out.input; writer.text > out.input""",
        urgent=("if_else", {"compare": "now"}),
        writer=("agent", {"history": 10, "instructions": 'Be "brief".\nSign as Kim.'}),
        mail=("mail", {"to": "a@example.com"}),
        note=("note", {"text": "Set the address first."}),
        **CHAT | {"each": "loop", "sum": "model"},
    )
    source = to_python(flow, host=host_of(echo, Mail))
    assert '# Set the address first.\n\nWRITER_INSTRUCTIONS = """\\\nBe "brief".\nSign as Kim."""\n' in source
    assert 'writer = Agent("writer", history=10)\n' in source
    assert source[source.index("def flow") : source.index("\n\n\nif __name__")].splitlines()[1:] == [
        "    q_message = q()",
        '    urgent_result = urgent(input=q_message, compare="now")',
        "    writer_text = None",
        "    each_done = None",
        "    if urgent_result.true is not None:",
        "        writer_text = writer(",
        "            input=urgent_result.true,",
        "            instructions=WRITER_INSTRUCTIONS,",
        '            tools=[mail.given(to="a@example.com")],',
        "        ).text",
        "    else:",
        "        each_done = []",
        "        for each_item in program.rows(urgent_result.false):",
        "            sum_text = sum_node(input=each_item)",
        "            each_done += Loop.rows([sum_text])",
        "    out(input=(each_done, writer_text))",
    ]


def test_a_loop_with_no_body_gives_the_same(monkeypatch):
    edges = "q.message > t.input; t.table > each.items; each.item > each.result; each.done > out.input"
    as_data, as_code = both(flow_of(edges, t=("convert", {"to": "table"}), each="loop", **CHAT), monkeypatch)
    assert outcome(as_code, "x") == outcome(as_data, "x")


def test_a_long_chain_of_branches_stays_within_pythons_nesting(monkeypatch):
    nodes = {f"i{n}": ("if_else", {"test": "not equals", "compare": str(n)}) for n in range(120)}
    edges = [f"i{n}.true > i{n + 1}.input; i{n}.false > out.input" for n in range(119)]
    flow = flow_of(";".join(["q.message > i0.input", *edges]), **CHAT, **nodes)
    as_code = both(flow, monkeypatch)[1]
    assert [as_code.run(message).output for message in ("0", "117", "none")] == ["0", "117", ""]


NASTY = [
    *('"""', '""""', "'''", '"', "\\", "\\\n", "\n", "\r", "\r\n", "\0", "\x0c", "\x1b[2J", "\x85", "\u2028", "\u202e"),
    *("# coding: utf-7", "+AAo-", "# /// script\n", "# ///", "/// script", "# ruff: noqa", "noqa", "\\N{", " ", "\t"),
    *("{x}", "é", "ﬁ", "語" * 50, "word " * 20, "\nraise SystemExit\n", "class", "__debug__", "self"),
]
WORDS = ["flow", "program", "runpy", "sys", "Prompt", "prompt", "Loop", "if", "None", "print", "l", "9", "a-b", "a_b"]
PORTS = ["class", "__debug__", "self", "ﬁ", "a b", "a-b", "é", "None", "step", "inputs"]


def nasty_flow(ids, text, line, port):
    source, prompt, ask, out, note, stub = ids
    declared = {"original": text, "source": text, "settings": {text: [text]}, "outputs": {line: "text"}}
    nodes = [
        Node(id=source, type="text_input", title=text[:200], values={"text": text}),
        Node(id=prompt, type="prompt", values={"template": f"{{{port}}}{text.replace('{', '(')}"}),
        Node(id=ask, type="human_input", values={"question": "?", "choices": [f"-{line}", "other"]}),
        Node(id=out, type="text_output"),
        Node(id="hook", type="webhook", values={"sample": {line: [text, 1.5, None]}}),
        Node(id=note, type="note", values={"text": text}),
        Node(id=stub, type="placeholder", title=text[:200], values=declared),
    ]
    ends = [(f"{source}.text", f"{prompt}.{port}"), (f"{prompt}.text", f"{ask}.subject")]
    edges = [Edge(*each) for each in (*ends, (f"{ask}.-{line}", f"{out}.input"))]
    return Flow(name=line, description=text, nodes=nodes, edges=edges)


@pytest.mark.parametrize("seed", range(10))
def test_no_text_breaks_out_of_its_literal_or_comment(seed, monkeypatch):
    rng = random.Random(seed)
    pieces = [*NASTY, *(chr(rng.randrange(0xD800)) for _ in range(9))]
    text, line = ("".join(rng.sample(pieces, rng.choice([1, 3, 8, len(pieces)]))) for _ in range(2))
    line = "".join(char for char in line if char >= " ")[:90].strip() or "x"
    ids, port = rng.sample(WORDS, 6), rng.choice(PORTS)

    def skeleton(source):
        return [type(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt | ast.Call)]

    source = to_python(nasty_flow(ids, text, line, port))
    assert tokenize.detect_encoding(io.BytesIO(source.encode()).readline)[0] == "utf-8"
    assert source.replace("\n", "").isprintable()
    assert not re.search(r"(?m)^# ///", source)
    assert [kind for kind in skeleton(source) if kind is not ast.Assign] == [
        kind for kind in skeleton(to_python(nasty_flow("abcdef", "x", "x", "x"))) if kind is not ast.Assign
    ]
    stored = [n.id for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    assert len(set(stored)) == len(stored)
    as_code = (module := loaded(source, host_of(), monkeypatch)).flow
    run = as_code.run()
    run = as_code.resume(run.thread, {run.pending[0].id: Answer(f"-{line}")})
    assert (as_code.name, module.hook.sample) == (line, {line: [text, 1.5, None]})
    assert run.outputs == {ids[3]: text + text.replace("{", "(")}


def test_exports_pass_ruff(tmp_path, pytestconfig):
    host = host_of(echo, *PARTS)
    flows = [random_flow(seed, loops=seed % 2 == 0) for seed in range(16)]
    flows += [*templates().values(), nasty_flow(WORDS[:6], "\n".join(NASTY), "x", "class")]
    for number, flow in enumerate(flows):
        (tmp_path / f"flow_{number}.py").write_text(to_python(flow, host=host), encoding="utf-8")
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--config", "pyproject.toml"]
    checked = subprocess.run([*command, tmp_path], capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert checked.returncode == 0, checked.stdout


def test_a_placeholder_is_a_stub_that_raises_under_its_old_source(monkeypatch):
    ports = {"inputs": {"audio": "text"}, "outputs": {"words": "text"}}
    stub = ("placeholder", {"original": "Transcriber", "source": "import os\nos.remove('x')", **ports})
    source = to_python(flow_of("q.message > hear.audio; hear.words > out.input", hear=stub, **CHAT))
    assert "# import os\n# os.remove('x')\ndef hear(**inputs):" in source
    with pytest.raises(NotImplementedError, match="hear is a placeholder"):
        loaded(source, host_of(), monkeypatch).flow.run("Hi")
    filled = re.sub(r"raise NotImplementedError\(.*\)", 'return {"words": inputs["audio"].content * 2}', source)
    assert loaded(filled, host_of(), monkeypatch).flow.run("Hi").output == "HiHi"


def test_a_credential_is_left_out():
    text = ("text_input", {"text": "postgresql://kim:hunter2hunter2@db.example.com/shop"})
    source = to_python(flow_of("t.text > out.input", t=text, out="text_output"))
    assert "db.example.com" in source
    assert "hunter2" not in source


def test_a_flow_with_errors_is_refused():
    with pytest.raises(InvalidFlow, match="cycle"):
        to_python(flow_of("a.text > b.input; b.text > a.input", a="model", b="model"))
    with pytest.raises(InvalidFlow, match="'mail' cannot be imported"):
        to_python(flow_of(mail=("mail", {"to": "a", "body": "b"})), host=host_of(echo, mailer()[0]))


def test_limits_are_kept(monkeypatch):
    flow = flow_of("q.message > out.input", **CHAT).but(limits={"model_calls": 3, "cost": 0.5})
    as_data, as_code = both(flow, monkeypatch)
    assert (as_code.limits.model_calls, as_code.limits.cost) == (3, as_data.limits.cost)


def test_files_and_sub_flows_are_found_beside_the_module(tmp_path):
    (tmp_path / "facts.txt").write_text("The sky is green.")
    flow_of("q.message > p.x; p.text > out.input", p=("prompt", {"template": "[{x}]"}), **CHAT).save(
        tmp_path / "in.json"
    )
    nodes = {"read": ("file", {"path": "facts.txt"}), "sub": ("sub_flow", {"flow": "in.json"}), "out": "chat_output"}
    flow = flow_of("read.files > sub.input; sub.text > out.input", **nodes)
    flow.save(tmp_path / "outer.json")
    module = {"__file__": str(tmp_path / "outer.py"), "__name__": "outer"}
    exec(to_python(flow, host=host_for(tmp_path / "outer.json")), module)
    assert module["flow"].run().output == open_flow(tmp_path / "outer.json").run().output == "[The sky is green.]"


def test_a_program_pauses_resumes_and_undoes_what_its_agent_did(drive):
    notes = []

    @tool(effect="send", undo=lambda text: notes.remove(text))
    def post(text: str) -> None:
        """Post a note."""
        notes.append(text)

    question, writer, answer = ChatInput("question"), Agent("writer"), ChatOutput("answer")

    @program.flow(host=host_of([call("post", text="Hi"), "Posted."]))
    def poster():
        answer(input=writer(input=question(), tools=[post]).text)

    app = drive(poster)
    [request] = app.run("Post it", thread="t").pending
    assert (app.resume("t", {request.id: Approve()}).output, notes) == ("Posted.", ["Hi"])
    [request] = app.undo("t").pending
    app.resume("t", {request.id: Approve()})
    assert (poster.name, notes) == ("poster", [])


def test_misuses_of_a_program_are_explained():
    async def later():
        pass

    with pytest.raises(UsageError, match="Drop `async`"):
        program.flow()(later)
    with pytest.raises(UsageError, match="takes no tweaks"):
        program.flow()(lambda: None).run(tweaks={"a": {"text": "b"}})
    with pytest.raises(OutsideRun):
        program.rows([])
