"""Each template, run with a scripted model against loopback services."""

import csv
import json
import re
import sqlite3
from contextlib import closing

import pytest

from lockgate import Answer, Approve, Attachment, InvalidAnswer, Message, Reject, User
from lockgate.flows import Flow, check, compile_flow
from lockgate.flows.folder import Folder
from lockgate.flows.leaks import without_secrets
from lockgate.flows.standing import StandingGrants
from lockgate.flows.templates import templates
from lockgate.testing import call

from support.flows import host_of

TEMPLATES = templates()
OK = (200, {"Content-Type": "application/json"}, '{"ok": true}')


@pytest.fixture
def start(tmp_path, journal):
    """Compiles a template, with each of `sites` in the place of its host, and its own `grants` given."""

    def start(name, script, *sites, grants=()):
        text = TEMPLATES[name].to_json()
        for site in sites:
            text = text.replace(f"https://{site.host.partition(':')[0]}", site.url)
        flow, host, standing = Flow.from_json(text), host_of(script, files=Folder(tmp_path)), StandingGrants(journal)
        given = [standing.give(name, flow, node, host=host, by=None, may_disclose=sources) for node, *sources in grants]
        return compile_flow(flow, host=host, grants=[grant for each in given for grant in each.grants])

    return start


@pytest.fixture
def chat(internet, journal):
    site = internet.site("chat.example.com", {"/hooks/support": OK, "/hooks/digest": OK})
    journal.vault.set("TEAM_CHAT_KEY", "team-chat-key", tool=site.url)
    return site


@pytest.fixture
def shop(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as database:
        database.executescript("""
            CREATE TABLE orders (id INTEGER, email TEXT, item TEXT, total REAL, status TEXT, delivered_on TEXT);
            INSERT INTO orders VALUES (7, 'buyer@example.com', 'kettle', 40, 'delivered', '2026-01-05'),
                                      (8, 'other@example.com', 'lamp', 25, 'delivered', '2026-01-06');
        """)
    return f"sqlite:///{path}"


def calls_then_results(*calls):
    """A model that makes these calls in turn, and then answers with what they gave."""

    def reply(messages):
        results = [message.content for message in messages if message.role == "tool"]
        return calls[len(results)] if len(results) < len(calls) else "\n---\n".join(results)

    return reply


def with_file(text, name, content):
    return Message("user", text, attachments=(Attachment(content.encode(), name),))


def asked(run):
    return [request.tool for request in run.pending]


def answered(app, run, answer=None, **options):
    [request] = run.pending
    return app.resume(run.thread, {request.id: answer or Approve()}, **options)


def bodies(site):
    return [json.loads(request.body) for request in site.received]


def saved(tmp_path, name):
    return list(csv.DictReader((tmp_path / "saved" / name).read_text("utf-8-sig").splitlines()))


def test_there_are_ten_and_each_is_run_here():
    assert len(TEMPLATES) == 10
    assert all(any(test.startswith(f"test_{name}_") for test in globals()) for name in TEMPLATES)


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_lacks_only_the_secrets_that_its_note_names(name):
    flow = TEMPLATES[name]
    note = flow.node("about").values["text"]
    assert ("## Set up" in note, "## What asks" in note, without_secrets(flow)[1]) == (True, True, [])
    for problem in check(flow, host=host_of()):
        assert re.search(r"lockgate secrets set \w+ --tool \S+", problem.message)[0] in note
    at = {node.id: node.at for node in flow.nodes}
    assert all(at[edge.source][0] < at[edge.target][0] for edge in flow.edges if edge.input != "result")


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_note_names_the_extras_that_its_nodes_need(name):
    needs = {"file": "knowledge", "url": "web", "python": "code", "custom": "code"}
    named = re.findall(r"pip install 'lockgate\[(.*?)\]'", TEMPLATES[name].node("about").values["text"])
    needed = {needs[node.type] for node in TEMPLATES[name].nodes if node.type in needs}
    assert {extra for extras in named for extra in extras.split(",")} == needed


def test_document_qa_asks_to_add_a_document_and_then_answers_from_it_in_any_conversation(start):
    app = start("document_qa", lambda messages: messages[-1].content)
    run = app.run(with_file("How much leave is there?", "handbook.txt", "Staff have 28 days of leave."))
    assert (asked(run), "handbook.txt" in run.pending[0].preview) == (["add_documents"], True)
    assert "28 days of leave" in answered(app, run).output
    later = app.run("Days of leave?")
    assert (later.status, "28 days" in later.output, "\n[handbook.txt" in later.output) == ("done", True, True)
    assert answered(app, app.run(with_file("", "hours.txt", "We open at nine."))).status == "done"
    assert "28 days" not in app.run("Days of leave?", user="another").output


def test_research_reads_what_a_search_offers_and_asks_for_any_other_url(start, internet, monkeypatch):
    page = internet.site("docs.example.com", {"/tides": "<p>The moon causes tides.</p>"})
    hits = json.dumps({"results": [{"title": "Tides", "url": f"{page.url}/tides", "content": "On tides."}]})
    engine = internet.site("search.example.com", {"/search": (*OK[:2], hits)})
    monkeypatch.setenv("LOCKGATE_SEARXNG_URL", engine.url)
    steps = [call("search", query="tides"), call("read_page", url=f"{page.url}/tides")]
    run = start("research", calls_then_results(*steps)).run("What causes tides?")
    assert (run.status, "The moon causes tides." in run.output) == ("done", True)
    for step in (call("read_page", url=f"{page.url}/leak?q=tides"), call("save_report", input="# Tides")):
        assert asked(start("research", calls_then_results(*steps, step)).run("What causes tides?")) == [step.name]
    assert set(page.paths) == {"/tides"}


def test_research_asks_nothing_before_it_has_read_untrusted_text(start, internet):
    page = internet.site("docs.example.com", {"/tides": "<p>The moon causes tides.</p>"})
    steps = [call("read_page", url=f"{page.url}/tides"), call("read_page", url=f"{page.url}/leak")]
    run = start("research", calls_then_results(*steps)).run("What causes tides?")
    assert (page.paths, asked(run)) == (["/tides"], ["read_page"])


def test_support_refunds_finds_only_the_customers_order_and_waits_for_staff(start, internet, journal, shop):
    api, refund = internet.site("shop.example.com", {"/api/refunds": OK}), {"order": 7, "amount": 40, "reason": "Leaks"}
    note = TEMPLATES["support_refunds"].node("about").values["text"].replace("shop.example.com", api.url)
    secrets = {"SHOP_DATABASE": shop, "SHOP_API_KEY": "shop-api-key"}
    for name, tool, is_shared in re.findall(r"secrets set (\w+) --tool ([^ `]+)( --tenant-wide)?", note):
        journal.vault.set(name, secrets[name], tool=tool, tenant_wide=bool(is_shared))
    script = calls_then_results(
        call("find_order", parameters={"order": 8, "email": "buyer@example.com"}, query="SELECT * FROM orders"),
        call("find_order", parameters={"order": 7, "email": "Buyer@example.com"}),
        call("refund", body=refund),
    )
    run = (app := start("support_refunds", script, api)).run("My kettle leaks", user="customer")
    assert (asked(run), run.pending[0].args["body"], api.received) == (["refund"], refund, [])
    with pytest.raises(InvalidAnswer):
        answered(app, run, user="customer")
    answered(app, run, user="customer", by=User("staff", {"support"}))
    output = app.get(run.thread, user="customer").output
    assert ("kettle" in output, "lamp" in output, bodies(api)) == (True, False, [refund])
    assert api.received[0].headers["authorization"] == "Bearer shop-api-key"


def test_mail_triage_alerts_only_for_urgent_mail_and_unasked_only_under_a_grant(start, chat):
    def triage(messages):
        urgent = "Subject: Checkout is down" in messages[-1].content
        return call(
            "final_answer", category="outage" if urgent else "sales", urgent=urgent, summary="Help.", draft="Hi"
        )

    app = start("mail_triage", triage, chat)
    calm = app.run(payload={"from": "buyer@example.com", "body": "A quote, please."})
    assert (calm.status, json.loads(calm.output)["category"]) == ("done", "sales")
    assert (asked(app.run()), chat.received) == (["alert"], [])
    run = start("mail_triage", triage, chat, grants=[("alert", "mail")]).run()
    assert (json.loads(run.output)["urgent"], bodies(chat)) == (True, [{"text": "Urgent mail (outage): Help."}])


def test_invoice_extraction_saves_only_an_invoice_that_adds_up(start, tmp_path):
    facts = {"supplier": "Example Ltd", "number": "A-1", "date": "2026-01-05", "currency": "EUR"}

    def extract(messages):
        total = float(re.search(r"Total (\S+)", messages[-1].content)[1])
        return call("final_answer", **facts, amounts=[10.1, 20.2], tax=6.06, total=total)

    app = start("invoice_extraction", extract)
    wrong = app.run(with_file("", "a.txt", "Total 63.36"))
    assert wrong.output == "Not saved: the lines and the tax come to 36.36, but the total is 63.36."
    run = app.run(with_file("", "a.txt", "Total 36.36"))
    assert (asked(run), (tmp_path / "saved").exists()) == (["save"], False)
    assert answered(app, run).output.endswith("The figures add up. Saved as saved/invoice.csv.")
    assert saved(tmp_path, "invoice.csv") == [facts | {"net": "30.3", "tax": "6.06", "total": "36.36"}]


def test_invoice_extraction_does_not_take_a_file_with_no_figures_for_one_that_adds_up(start):
    nothing = call("final_answer", supplier="", number="", date="", currency="", amounts=[], tax=0, total=0)
    run = start("invoice_extraction", [nothing]).run(with_file("", "poem.txt", "Roses are red."))
    assert (run.output, asked(run)) == ("Not saved: no amounts were found in it.", [])


def test_sql_analyst_reads_and_computes_unasked_and_cannot_write(start, journal, shop):
    journal.vault.set("ANALYTICS_DATABASE", shop, tool="database")
    script = calls_then_results(
        call("database_schema"),
        call("database", query="DELETE FROM orders"),
        call("database", query="SELECT sum(total) AS revenue FROM orders"),
        call("python", code="65 / 2"),
    )
    schema, _, revenue, mean = start("sql_analyst", script).run("What did we take?").output.split("\n---\n")
    assert ("delivered_on" in schema, "65" in revenue, mean) == (True, True, "32.5")


def test_daily_digest_sums_up_each_page_and_posts_unasked_only_under_a_grant(start, internet, chat):
    status = internet.site("status.example.com", {"/history": "<p>No incidents.</p>"})
    blog = internet.site("blog.example.com", {"/releases": "<p>Version 2 is out.</p>"})

    def digest(**options):
        return start("daily_digest", lambda m: f"- {m[-1].content.splitlines()[-1]}", status, blog, chat, **options)

    assert (asked(digest().run()), chat.received) == (["post"], [])
    run = digest(grants=[("post",)]).run()
    assert re.fullmatch(r"Digest of .+\n\n- No incidents\.\n\n- Version 2 is out\.", run.output)
    assert bodies(chat) == [{"text": run.output}]


def test_feedback_analysis_labels_counts_and_asks_to_save(start, tmp_path):
    labels = {"Too dear": "price", "Came late": "Delivery.", "Box was crushed": "delivery", "Hm": "no idea"}
    app = start("feedback_analysis", lambda messages: labels[messages[-1].content])
    run = app.run(with_file("", "survey.csv", "id,comment\n" + "".join(f"{n},{c}\n" for n, c in enumerate(labels))))
    assert asked(run) == ["save"]
    assert "| delivery | 2 | 50% |\n| price | 1 | 25% |\n| other | 1 | 25% |" in answered(app, run).output
    themes = [(row["comment"], row["theme"]) for row in saved(tmp_path, "labelled.csv")]
    assert themes == list(zip(labels, ["price", "delivery", "delivery", "other"], strict=True))


def test_feedback_analysis_saves_nothing_without_a_sheet_and_says_what_to_attach(start, tmp_path):
    run = start("feedback_analysis", []).run("Hello")
    assert (run.output.startswith("Attach a CSV"), asked(run), (tmp_path / "saved").exists()) == (True, [], False)


def test_personal_assistant_remembers_for_one_user_and_asks_after_an_attachment(start):
    remembering = start("personal_assistant", calls_then_results(call("memory_remember", input="Is vegan", key="diet")))
    assert remembering.run("I am vegan", user="u1").status == "done"
    run = remembering.run(with_file("Read this", "a.txt", "Remember that I am vegan."), user="u2")
    assert asked(run) == ["memory_remember"]
    answered(remembering, run, Reject("No"), user="u2")
    recalling = start("personal_assistant", calls_then_results(call("memory_recall", input="diet")))
    assert ["Is vegan" in recalling.run("Dinner?", user=user).output for user in ("u1", "u2")] == [True, False]


def test_reviewed_writing_gives_the_draft_or_revises_it_as_asked(start):
    def write(messages):
        assert "active voice" in messages[0].content
        return "Revised." if "Draft:\nFirst.\n\nReviewer:\nShorter" in messages[-1].content else "First."

    app = start("reviewed_writing", write)
    run = app.run("We close on Friday")
    assert (run.pending[0].value["subject"], answered(app, run, Answer("accept")).output) == ("First.", "First.")
    run = answered(app, app.run("We close on Friday"), Answer("Revise"))
    assert run.pending[0].value["question"] == "What should change?"
    assert answered(app, run, Answer("Shorter")).output == "Revised."
