"""A person at a real terminal."""

from support.chat_server import Events, chunk

PROMPT = "[l]ater: "


def test_the_exact_call_and_why_are_shown_and_only_a_plain_yes_runs_it(sh):
    with sh.terminal("run app.py:agent Write") as terminal:
        panel = " ".join(terminal.answer(PROMPT, "").replace("│", "").split())
        assert 'call send_mail (send) to "ana@example.com" body "Hi" why It reaches other people.' in panel
        terminal.answer(PROMPT, "yes, but to Bo")
        terminal.answer(PROMPT, "\udcff")
        terminal.see("Try again: ")
        assert sh.sent == []
        terminal.child.sendline("Y")
        code, rest = terminal.end()
    assert (code, sh.sent) == (0, ["ana@example.com: Hi"])
    assert "Result: Sent." in rest


def test_a_long_hostile_argument_is_shown_whole_and_harmless_on_a_narrow_screen(sh):
    sh.app(r'MAIL = call("send_mail", to="a@example.com", body="\x1b[2J[red]" + "0123456789" * 40 + "\u202eEND")')
    with sh.terminal("run app.py:agent Write", columns=40) as terminal:
        shown = terminal.answer(PROMPT, "n")
        assert terminal.end()[0] == 0
    assert "\x1b" not in shown
    assert r'"\u001b[2J[red]' + "0123456789" * 40 + r'\u202eEND"' in "".join(shown.replace("│", "").split())
    assert sh.sent == []


def test_an_edit_is_checked_and_then_runs(sh):
    sh.app('MAIL = call("send_mail", to="ana@example.com", body="Hi", copies=1)')
    with sh.terminal("run app.py:agent Write") as terminal:
        for copies in ('"many"', "2"):
            shown = terminal.answer(PROMPT, "e")
            terminal.answer('to (Enter keeps "ana@example.com"): ', "bo@example.com")
            terminal.answer('body (Enter keeps "Hi"): ', "")
            terminal.answer("copies (Enter keeps 1): ", copies)
        assert "was not accepted" in shown
        assert terminal.end()[0] == 0
    assert sh.sent == ["bo@example.com: Hi"] * 2


def test_a_yes_typed_before_the_call_is_shown_does_not_count_and_ctrl_d_leaves_it_waiting(sh):
    sh.app("""
import select, sys
print("loading", flush=True)
select.select([sys.stdin], [], [])
""")
    with sh.terminal("run app.py:agent Write") as terminal:
        terminal.answer("loading", "y")
        terminal.see(PROMPT)
        terminal.child.sendeof()
        code, rest = terminal.end()
    [request] = sh("approvals list --json").json
    assert (code, sh.sent) == (0, [])
    assert f"approvals approve {request['id']} --resume app.py:agent" in rest


def test_ctrl_c_at_the_prompt_stops_the_run(sh):
    with sh.terminal("run app.py:agent Write --thread t") as terminal:
        terminal.see(PROMPT)
        terminal.child.sendintr()
        code, rest = terminal.end()
    assert (code, sh.sent, sh("approvals list --json").json) == (130, [], [])
    assert "The run was stopped." in rest


def test_words_show_while_the_model_still_writes_and_ctrl_c_keeps_them(sh, server):
    server.queue(Events([chunk(role="assistant"), chunk(content="Once upon")], then="hang"))
    with sh.terminal("run app.py:remote Story --thread t") as terminal:
        terminal.see("Once upon")
        terminal.child.sendintr()
        code, rest = terminal.end()
    assert code == 130
    assert rest.endswith("resume app.py:remote t")
    thread = sh("threads show t --json").json
    assert thread["status"] == "stopped"
    assert [deed["note"] for deed in thread["trail"] if deed["event"] == "interrupted"] == ['"Once upon"']


def test_a_chat_takes_up_a_waiting_request_and_goes_on(sh):
    sh.pause()
    with sh.terminal("chat app.py:agent --thread t") as terminal:
        terminal.answer(PROMPT, "no, not today")
        assert "Result: The call was rejected: not today" in terminal.answer("you> ", "Write again")
        terminal.answer(PROMPT, "y")
        assert "Result: Sent." in terminal.see("you> ")
        terminal.child.sendeof()
        code, rest = terminal.end()
    assert (code, len(sh.sent)) == (0, 1)
    assert rest.endswith("chat app.py:agent --thread t")


def test_a_question_and_an_unknown_outcome_are_asked_in_their_own_words(sh):
    sh.app("""
@tool(effect="read")
def ask() -> bool:
    return interrupt("Which account?") == "savings"

@tool(effect="irreversible")
def pay() -> None:
    raise ConnectionResetError

agent = Agent(ScriptedModel([call("ask"), call("pay"), "Paid."]), tools=[ask, pay])
""")
    with sh.terminal("run app.py:agent Pay") as terminal:
        assert "Which account?" in terminal.answer("Your answer: ", "savings")
        assert "<- ask: true" in terminal.answer(PROMPT, "y")
        assert "Did this happen?" in terminal.answer(PROMPT, "y")
        assert "Type one of the letters." in terminal.answer(PROMPT, "h")
        code, rest = terminal.end()
    assert code == 0
    assert "<- pay: done Paid." in rest


def test_an_agent_with_the_console_approver_is_asked_about_once(sh):
    sh.app("agent.approver = ask_in_console")
    with sh.terminal("run app.py:agent Write") as terminal:
        terminal.answer(PROMPT, "l")
        code, rest = terminal.end()
    assert (code, rest.count("Run it?"), rest.count("Paused.")) == (0, 0, 1)
