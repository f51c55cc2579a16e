import csv
import io
import json

import pytest
from openpyxl import Workbook, load_workbook

from lockgate import Answer, Attachment, Edit, Grant, Message
from lockgate.flows import NodeFailed, check, documents
from lockgate.flows.components import files
from lockgate.flows.folder import Folder
from lockgate.testing import call

from support.flow_files import approved, calling, in_folder, with_tool
from support.flows import flow_of, host_of, mailer

PNG = b"\x89PNG\r\n\x1a\n" + bytes(50)


def reading(path, **settings):
    return flow_of("f.files > out.input", f=("file", {"path": path, **settings}), out="text_output")


def saving(input, name, **settings):
    node = ("save_file", {"input": input, "name": name, **settings})
    return flow_of("s.text > out.input", s=node, out="text_output")


def copying(path, name, **settings):
    nodes = {"f": ("file", {"path": path, **settings}), "s": ("save_file", {"name": name}), "out": "text_output"}
    return flow_of("f.files > s.input; s.text > out.input", **nodes)


def rows_of(root, name, data, **settings):
    (root / name).write_bytes(data)
    app = in_folder(root, copying(name, "rows.json", **settings), grants=[Grant("s")])
    return json.loads((root / app.run().output).read_text())


def test_files_are_read_as_text_also_in_a_dry_run(tmp_path, drive):
    (tmp_path / "a.txt").write_bytes("Grüße\r\n".encode("utf-16"))
    (tmp_path / "b.html").write_text("<html><p>Two</p></html>")
    app = drive(in_folder(tmp_path, reading("a.txt\n\n b.html \na.txt")))
    assert app.run().output == app.run(dry_run=True).output == "Grüße\n\nTwo"


def test_reading_taints_the_thread_with_private_data(tmp_path):
    (tmp_path / "a.txt").write_text("Hello")
    flow = flow_of("f.files > m.body", f=("file", {"path": "a.txt"}), m=("mail", {"to": "a@example.com"}))
    app = in_folder(tmp_path, flow, [], mailer()[0], grants=[Grant("m", {"to": "a@example.com"})])
    [request] = app.run().pending
    assert "untrusted text from f" in request.why
    assert "private data from f" in request.why


@pytest.mark.parametrize(("data", "said"), [(b"", "is empty"), (b"%PDF-1.4 broken", "damaged"), (None, "no a.pdf")])
def test_a_file_that_cannot_be_read_fails_at_its_own_node(tmp_path, data, said):
    if data is not None:
        (tmp_path / "a.pdf").write_bytes(data)
    flow = flow_of("q.message > f.path; f.files > out.input", q="chat_input", f="file", out="text_output")
    with pytest.raises(NodeFailed, match=f"^f: .*{said}"):
        in_folder(tmp_path, flow).run("a.pdf")


@pytest.mark.parametrize(
    ("flow", "field", "said"),
    [
        (reading("gone.txt"), "path", "There is no gone.txt"),
        (reading(""), "path", "It has no file"),
        (reading("a.txt", encoding="latin-99"), "encoding", "is not an encoding"),
        (saving("x", "../a.txt"), "name", "cannot name a file"),
    ],
)
def test_a_check_names_what_is_wrong(tmp_path, flow, field, said):
    [problem] = check(flow, host=host_of(files=Folder(tmp_path)))
    assert (problem.field, said in problem.message) == (field, True)


def test_a_secret_in_a_file_does_not_reach_the_model(tmp_path, journal):
    journal.vault.set("smtp", "q8Zr2LmX41vB7nTk", user=journal.user())
    (tmp_path / "a.txt").write_text("The password is q8Zr2LmX41vB7nTk.")
    flow, seen = flow_of("f.files > m.input", f=("file", {"path": "a.txt"}), m="model"), []
    in_folder(tmp_path, flow, lambda messages: seen.extend(messages) or "Read.").run()
    assert seen[-1].content.startswith("The password is")
    assert "q8Zr" not in seen[-1].content


def test_a_file_is_parsed_once_for_all_that_use_it(tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("Hello")
    read, parsed = documents.read_document, []
    monkeypatch.setattr(documents, "read_document", lambda *args, **more: parsed.append(1) or read(*args, **more))
    nodes = {"f": ("file", {"path": "a.txt"}), "s": "split_text", "x": "text_output", "y": "text_output"}
    run = in_folder(tmp_path, flow_of("f.files > s.input; s.chunks > x.input; f.files > y.input", **nodes)).run()
    assert (run.outputs["y"], len(parsed)) == ("Hello", 1)


def test_after_a_pause_a_file_is_read_again_only_if_it_is_the_same(tmp_path, drive):
    (tmp_path / "a.txt").write_text("Hello")
    nodes = {"f": ("file", {"path": "a.txt"}), "ask": ("human_input", {"question": "Who?"}), "out": "text_output"}
    flow = flow_of("f.files > out.input; ask.answer > out.input", **nodes)
    first, second = (drive(in_folder(tmp_path, flow)).run() for _ in range(2))
    app = drive(in_folder(tmp_path, flow))
    assert app.resume(first.thread, {first.pending[0].id: Answer("Ada")}).output == "Hello\n\nAda"
    (tmp_path / "a.txt").write_text("Other")
    with pytest.raises(NodeFailed, match="has changed since"):
        app.resume(second.thread, {second.pending[0].id: Answer("Ada")})


def test_attachments_are_read_and_a_message_with_none_stops_nothing(tmp_path, drive):
    prompt = ("prompt", {"template": "<{files}>"})
    edges = "q.message > f.message; f.files > p.files; p.text > out.input"
    app = drive(in_folder(tmp_path, flow_of(edges, q="chat_input", f="file", p=prompt, out="text_output")))
    attachments = [Attachment(b"item,price\nTea,3\n", "prices.csv"), Attachment(b"Hello")]
    assert app.run(Message("user", "See", attachments=attachments)).output == "<item: Tea | price: 3\n\nHello>"
    assert app.run("None").output == "<>"


def test_an_image_reaches_a_model_as_an_attachment_and_is_no_text(tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    (tmp_path / "b.txt").write_text("What is it?")
    flow, seen = flow_of("f.files > m.input", f=("file", {"path": "a.png\nb.txt"}), m="model"), []
    in_folder(tmp_path, flow, lambda messages: seen.extend(messages) or "A dot.").run()
    assert (seen[-1].content, seen[-1].attachments) == ("What is it?", (Attachment(PNG, "a.png"),))
    with pytest.raises(NodeFailed, match=r"a.png. is an image"):
        in_folder(tmp_path, reading("a.png")).run()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", b"item,price\nTea,3\nJam,\n"),
        ("a.csv", "Prices in May\r\n\r\nitem;price\r\nTea;3\r\n;\r\nJam;\r\n".encode("utf-16")),
        ("a.json", b'\xef\xbb\xbf{"rows": [{"item": "Tea", "price": "3"}, {"item": "Jam", "price": ""}]}'),
        ("a.jsonl", b'{"item": "Tea", "price": "3"}\r\n\r\n{"item": "Jam", "price": ""}'),
    ],
)
def test_a_table_has_the_files_own_rows_and_columns(tmp_path, name, data):
    assert rows_of(tmp_path, name, data) == [{"item": "Tea", "price": "3"}, {"item": "Jam", "price": ""}]


def test_each_sheet_has_its_columns_and_no_cell_is_lost(tmp_path):
    book, data = Workbook(), io.BytesIO()
    for sheet, rows in ((book.active, [["n", "n", None], [1, 2, 3]]), (book.create_sheet(), [["x", "y"], [4, 5]])):
        for row in rows:
            sheet.append(row)
    book.save(data)
    rows = rows_of(tmp_path, "a.xlsx", data.getvalue(), header_row=1)
    assert rows == [{"n": "1", "n (2)": "2", "column 3": "3"}, {"x": "4", "y": "5"}]


def test_a_template_can_use_a_files_columns_and_where_each_row_is(tmp_path):
    (tmp_path / "a.csv").write_text("item,source,price\nTea,India,3\n")
    nodes = {"f": ("file", {"path": "a.csv"}), "p": ("parser", {"template": "{item} {source} {where}"})}
    flow = flow_of("f.files > p.input; p.text > out.input", out="text_output", **nodes)
    assert in_folder(tmp_path, flow).run().output == "Tea India row 2"


def test_two_file_nodes_can_feed_one_input(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name * 3)
    nodes = {"a": ("file", {"path": "a"}), "b": ("file", {"path": "b"}), "c": "convert", "out": "text_output"}
    flow = flow_of("a.files > c.input; b.files > c.input; c.text > out.input", **nodes)
    assert in_folder(tmp_path, flow).run().output == "aaa\n\nbbb"


def test_an_agent_reads_a_long_file_in_parts_and_only_the_one_that_is_typed_in(tmp_path, drive, monkeypatch):
    monkeypatch.setattr("lockgate.flows.documents.MAX_CHARS", 20)
    (tmp_path / "a.txt").write_text("12345 and the rest")
    (tmp_path / "b.txt").write_text("Other")
    script = calling(call("it", path="b.txt", part=2))
    run = drive(in_folder(tmp_path, with_tool(("file", {"path": "a.txt"})), script)).run("Read")
    assert run.output == " and the rest\n[Part 2 of 2.]"


def test_an_agent_can_choose_a_file_or_read_the_attachments(tmp_path):
    (tmp_path / "a.txt").write_text("Mine")
    assert in_folder(tmp_path, with_tool("file"), calling(call("it", path="a.txt"))).run("?").output.endswith("Mine")
    app = in_folder(tmp_path, with_tool("file", "q.message > it.message"), calling(call("it", path="a.txt")))
    assert app.run(Message("user", "?", attachments=[Attachment(b"Sent")])).output.endswith("Sent")
    assert app.run("?").output == "There are no files."
    app = in_folder(tmp_path, with_tool("file", "t.text > it.path", t="text_input"), calling(call("it", path="a.txt")))
    assert app.run("?").output == "There are no files."


def test_a_tool_gets_the_text_of_files_that_are_connected_to_it(tmp_path):
    (tmp_path / "a.txt").write_text("Hello")
    Mail, sent = mailer()
    nodes = {"f": ("file", {"path": "a.txt"}), "t": ("text_input", {"text": "Ada"})}
    flow = with_tool("mail", "f.files > it.body; t.text > it.body", **nodes)
    app = in_folder(tmp_path, flow, calling(call("it", to="a@example.com")), Mail)
    approved(app, app.run("Send it"))
    assert sent == [("a@example.com", "Hello\n\nAda")]


@pytest.mark.parametrize(
    ("input", "name", "format", "saved", "data"),
    [
        ("Hi", "", "auto", "output.txt", b"Hi"),
        ("print()", "run.py", "auto", "run.py.txt", b"print()"),
        ("=1", "a.csv", "text", "a.csv.txt", b"=1"),
        ({"é": 1}, "a", "auto", "a.json", '{\n  "é": 1\n}\n'.encode()),
        ("```json\n[1]\n```", "a.JSON", "auto", "a.JSON", b"[\n  1\n]\n"),
        ([{"a": 1}], "a", "markdown", "a.md", b"| a |\n|---|\n| 1 |"),
        ([{"a": 1}, {"b": "x,y"}], "a", "auto", "a.csv", b'\xef\xbb\xbfa,b\r\n1,\r\n,"x,y"\r\n'),
        ("```csv\na;b\n1;=2\n```", "a.csv", "auto", "a.csv", b"\xef\xbb\xbfa,b\r\n1,'=2\r\n"),
        ("| a | b |\n|---|:-:|\n| 1 | x\\|y |", "a", "csv", "a.csv", b"\xef\xbb\xbfa,b\r\n1,x|y\r\n"),
    ],
)
def test_what_is_saved_goes_by_the_format_the_name_or_the_input(tmp_path, input, name, format, saved, data):
    assert in_folder(tmp_path, saving(input, name, format=format)).run().output == f"saved/{saved}"
    assert (tmp_path / "saved" / saved).read_bytes() == data


def test_no_text_in_a_spreadsheet_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1+1", "@SUM(1)", " =1", "\t1"]
    table = [{"=name": value} for value in [*texts, -5, "-5.5"]]
    for name in ("a.csv", "a.xlsx"):
        in_folder(tmp_path, saving(table, name)).run()
    rows = csv.reader(io.StringIO((tmp_path / "saved/a.csv").read_text("utf-8-sig")))
    assert [cell for (cell,) in rows] == [*(f"'{text}" for text in ["=name", *texts]), "-5", "-5.5"]
    cells = [(cell.value, cell.data_type) for (cell,) in load_workbook(tmp_path / "saved/a.xlsx").active]
    assert cells == [*((text, "s") for text in ["=name", *texts]), (-5, "n"), ("-5.5", "s")]


def test_saving_what_was_read_asks_with_a_preview_and_can_be_edited_and_undone(tmp_path, drive):
    (tmp_path / "a.txt").write_text("Hello")
    app = drive(in_folder(tmp_path, copying("a.txt", "b.md")))
    [request] = app.run(thread="t").pending
    assert (request.args, request.preview) == ({"input": "Hello", "name": "b.md"}, 'Saves a new file, "b.md":\nHello')
    assert not (tmp_path / "saved").exists()
    assert app.resume("t", {request.id: Edit({"input": "Bye", "name": "c.md"})}).output == "saved/c.md"
    assert (tmp_path / "saved/c.md").read_text() == "Bye"
    assert approved(app, app.undo("t")).status == "done"
    assert not (tmp_path / "saved/c.md").exists()


@pytest.mark.parametrize(
    ("input", "name", "said"),
    [('{"a": [1, ', "a.json", "truncated"), ('a,"b', "a.csv", "not valid CSV"), ("x" * 40_000, "a.xlsx", "32,767")],
    ids=["json", "csv", "xlsx"],
)
def test_text_that_does_not_fit_the_format_saves_nothing(tmp_path, input, name, said):
    with pytest.raises(NodeFailed, match=f"^s: .*{said}"):
        in_folder(tmp_path, saving(input, name)).run()
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_saves_nothing_and_goes_on(tmp_path):
    run = in_folder(tmp_path, saving("Hi", "a")).run(dry_run=True)
    assert (run.output, [call.tool for call in run.skipped], list(tmp_path.iterdir())) == ("a.txt", ["s"], [])


def test_an_agent_saves_a_file_under_a_name_that_stays_in_the_folder(tmp_path, drive):
    script = calling(call("it", input=[{"a": 1}], name="a.csv"))
    app = drive(in_folder(tmp_path, with_tool("save_file"), script))
    assert json.loads(app.run("Save", thread="t").output)["ref"] == "saved/a.csv"
    assert app.undo("t").status == "done"
    app = drive(in_folder(tmp_path, with_tool("save_file"), calling(call("it", input="x", name="../a.txt"))))
    assert "cannot name a file" in app.run("Save").output
    assert [path.name for path in tmp_path.rglob("*")] == ["saved"]


def test_too_much_to_save_is_refused_before_it_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_SAVED", 10)
    app = in_folder(tmp_path, saving("x" * 11, "a"))
    with pytest.raises(NodeFailed, match="over the limit of 10 characters"):
        app.run(thread="t")
    assert app.actions("t") == []


@pytest.mark.parametrize(("column", "has_price"), [("text", True), ("name", False)])
def test_split_text_takes_all_of_a_row_unless_it_names_a_column(tmp_path, column, has_price):
    (tmp_path / "a.csv").write_text("name,text,price\nKettle,Boils,19\n")
    nodes = {"f": ("file", {"path": "a.csv"}), "s": ("split_text", {"column": column}), "out": "text_output"}
    edges = "f.files > s.input; s.chunks > p.input; p.text > out.input"
    output = in_folder(tmp_path, flow_of(edges, p=("parser", {"template": "{text}"}), **nodes)).run().output
    assert ("Kettle" in output, "19" in output) == (True, has_price)
