"""Requests answered from another process."""

import pytest

CRASH = """
@tool(effect="irreversible")
def pay() -> str:
    with open("outbox.txt", "a") as outbox:
        print("paid", file=outbox)
    if not os.path.exists("crashed"):
        os.mkdir("crashed")
        os._exit(9)
    return "Paid."

agent = Agent(ScriptedModel(lambda m: m[-1].content if m[-1].role == "tool" else call("pay")), tools=[pay])
"""


def test_the_list_shows_the_exact_call_and_why(sh):
    request = sh.pause()
    out = sh("approvals list").out
    assert f"Request {request['id']} (approval) from mail, in thread t of kim" in out
    assert 'send_mail(to="ana@example.com", body="Hi")' in out
    assert "It reaches other people." in out
    [listed] = sh("approvals list --json").json
    assert listed | {"commands": None} == request | {"commands": None}
    fields = "id kind thread owner agent why tool effect args preview value approvers expires commands"
    assert " ".join(listed) == fields


def test_an_approval_is_recorded_and_runs_at_the_next_resume(sh):
    id = sh.pause()["id"]
    recorded = sh(f"approvals approve {id} --json").json
    assert recorded == {"id": id, "thread": "t", "owner": "kim", "answer": "approved", "by": "kim"}
    assert (sh.sent, sh("approvals list --json").json) == ([], [])
    assert (sh("resume app.py:agent t").out, sh.sent) == ("Result: Sent.\n", ["ana@example.com: Hi"])


def test_an_approval_is_used_once(sh):
    command = sh.pause()["commands"]["approve"]
    sh(command)
    again = sh(command)
    assert (again.code, len(sh.sent)) == (1, 1)
    assert "may be answered already" in again.error


def test_a_rejection_reaches_the_model_with_its_reason(sh):
    out = sh(sh.pause()["commands"]["reject"] + " --reason 'wrong Ana'").out
    assert "rejected: wrong Ana" in out
    assert sh.sent == []


def test_an_edit_runs_in_place_of_the_call_unless_it_is_invalid(sh):
    command = sh.pause()["commands"]["approve"]
    assert "body: Field required" in sh(command + """ --args '{"to": "bo@example.com"}'""").error
    assert sh(command + " --args '[1]'").code == 2
    sh(command + """ --args '{"to": "bo@example.com", "body": "Yo"}'""")
    assert sh.sent == ["bo@example.com: Yo"]


def test_an_answer_of_the_wrong_kind_names_the_right_ones(sh):
    assert "takes `approvals approve` or `approvals reject`" in sh(f"approvals retry {sh.pause()['id']}").error


def test_another_user_can_neither_see_nor_answer_a_request(sh):
    id = sh.pause()["id"]
    assert sh("approvals list --user lee --json").json == []
    assert (sh(f"approvals approve {id} --user lee --resume app.py:agent").code, sh.sent) == (1, [])


def test_a_named_approver_sees_the_request_and_not_the_thread(sh):
    sh.app("""
@tool(effect="irreversible", approvers="role:support")
def refund() -> str:
    return "private result"

agent = Agent(ScriptedModel([call("refund"), "private answer"]), tools=[refund])
""")
    id = sh.pause()["id"]
    assert "It waits for role:support. If that is you, give --role support." in sh(f"approvals approve {id}").error
    assert "To see them, add --role support." in sh("approvals list").err
    outcome = sh(f"approvals approve {id} --user lee --role support --resume app.py:agent")
    said = f"Done. The answer is in thread t of kim.\nRequest {id} approved: refund()\nIt has run.\n"
    assert outcome == (0, "", said)
    assert sh("resume app.py:agent t").out == "private answer\n"


@pytest.mark.parametrize("approvers", [("role:support",), ("user:lee", "role:support"), ("user:lee", "user:kim")])
def test_the_printed_command_for_staff_records_whoever_types_it_and_not_the_customer(sh, approvers):
    sh.app(f"send_mail.approvers = {approvers}\nagent = Agent(ScriptedModel([MAIL, 'Waiting.']), tools=[send_mail])")
    command = sh.pause("--user ada")["commands"]["approve"]
    assert "--user" not in command
    assert sh(command).code == 0
    trail = sh("threads show t --user ada --json").json["trail"]
    assert [deed["actor"] for deed in trail if deed["event"] == "approved"] == ["user:kim"]


@pytest.mark.parametrize(("typed", "value"), [("7", "'7'"), ("7 --parse", "7")])
def test_a_question_takes_text_or_json(sh, typed, value):
    sh.app("""
@tool(effect="read")
def ask() -> str:
    return repr(interrupt("How many?"))

agent = Agent(ScriptedModel(lambda m: m[-1].content if m[-1].role == "tool" else call("ask")), tools=[ask])
""")
    request = sh.pause()
    assert request["value"] == "How many?"
    assert sh(request["commands"]["answer"].replace("TEXT", typed)).out == f"{value}\n"


@pytest.mark.parametrize(("verb", "answer", "payments"), [("happened", "done\n", 1), ("retry", "Paid.\n", 2)])
def test_a_crash_in_a_tool_leaves_an_orphan_whose_outcome_is_asked(sh, verb, answer, payments):
    sh.app(CRASH)
    with pytest.raises(EOFError):
        sh(sh.pause()["commands"]["approve"])
    assert [thread["status"] for thread in sh("threads list --json").json] == ["orphaned"]
    [request] = sh("resume app.py:agent t --json").json["pending"]
    assert request["kind"] == "unknown_outcome"
    assert (sh(request["commands"][verb]).out, len(sh.sent)) == (answer, payments)
