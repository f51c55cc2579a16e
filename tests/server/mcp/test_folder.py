"""Tools that are served by themselves keep their files from one call to the next."""

import asyncio

import pytest

from lockgate import Agent, Approve, User
from lockgate.core import settings
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox import full_python, shell, workspace

from support.desks import KIM, MAIL, in_loop

NEW = {"path": "new.txt"}
WRITE = {**NEW, "content": "hello"}


@pytest.fixture
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@in_loop
async def test_a_workspace_outlasts_calls_and_restarts_for_one_user_and_server(office, root):
    async with office.desk(*workspace(root)) as desk, office.desk(*workspace(root), id="other") as other:
        await asyncio.gather(*(desk.call(KIM, "write_file", {**WRITE, "path": name}) for name in ("new.txt", "a", "b")))
        assert (await desk.call(User("lee"), "read_file", NEW)).is_error
        assert (await other.call(KIM, "read_file", NEW)).is_error
    async with office.desk(*workspace(root)) as desk:
        assert "hello" in (await desk.call(KIM, "read_file", NEW)).text
        waiting = await office.asking(desk, "apply_changes", {})
        office.journal.answer(office.pending()[0], Approve(), by=KIM)
        assert not (await waiting).is_error
    assert [(root / name).read_text() for name in ("new.txt", "a", "b")] == ["hello"] * 3
    assert not office.journal.verify().problems


@in_loop
async def test_the_files_keep_their_sources_when_the_calls_have_lost_them(office, root, lockgate_clock):
    async with office.desk(*workspace(root)) as desk:
        await desk.call(KIM, "payroll", {})
        await desk.call(KIM, "write_file", WRITE)
        lockgate_clock.advance(hours=25)
        assert "payroll" not in (await office.left_waiting(desk, "save", {"text": "a"})).why
        await desk.call(KIM, "read_file", NEW)
        await office.left_waiting(desk, "send_mail", MAIL)
        assert {"payroll", "write_file"} <= set(desk.offer.book(KIM).labels().private)


@pytest.mark.parametrize("whole_user", [False, True])
@in_loop
async def test_the_files_are_erased_with_their_thread_or_their_user(office, root, whole_user):
    async with office.desk(*workspace(root)) as desk:
        await desk.call(KIM, "write_file", WRITE)
        assert list(settings.state_folder().rglob("new.txt"))
        [thread] = [info.id for info in office.journal.threads(user=KIM) if info.id.startswith("mcp-files-")]
        if whole_user:
            office.journal.erase_user(KIM)
        else:
            office.journal.erase(thread, user=KIM)
        assert not list(settings.state_folder().rglob("new.txt"))
        assert (await desk.call(KIM, "read_file", NEW)).is_error


@in_loop
async def test_an_agent_has_a_folder_of_its_own_for_each_task(office, root):
    tools = workspace(root)
    agent = Agent(ScriptedModel([call("write_file", **WRITE), "Done."]), tools=tools)
    async with office.desk(agent, *tools) as desk:
        assert (await desk.call(KIM, "agent", {"task": "Go"})).text == "Done."
        assert (await desk.call(KIM, "read_file", NEW)).is_error


@pytest.mark.sandbox
@in_loop
async def test_sandboxed_code_keeps_its_files(office):
    async with office.desk(shell(), full_python()) as desk:
        await desk.call(KIM, "shell", {"command": "echo hello > a.txt"})
        assert (await desk.call(KIM, "full_python", {"code": "print(open('a.txt').read(), end='')"})).text == "hello"
