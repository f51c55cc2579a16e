"""The whole path against a live model, each command in a process of its own.

OPENAI_BASE_URL=http://127.0.0.1:8080/v1 LOCKGATE_SMOKE_MODEL=openai:NAME pytest -m real_model
"""

import json
import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1200)]

# Read on import, because every test starts without them.
PREFIXES = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "OLLAMA_")
PROVIDER = {name: value for name, value in os.environ.items() if name.startswith(PREFIXES)}

APP = '''
from lockgate import Agent, Limits, To, tool

@tool(effect="send")
def send_mail(to: To[str], body: str) -> str:
    """Send an email."""
    with open("outbox.txt", "a") as outbox:
        print(to, file=outbox)
    return "Sent."

agent = Agent({model!r}, tools=[send_mail], name="mail", limits=Limits(model_timeout=500, seconds=1000))
'''


def test_a_call_pauses_is_approved_from_a_second_process_and_the_run_finishes(tmp_path):
    def lockgate(*args):
        command = [sys.executable, "-m", "lockgate", *args, "--json"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | PROVIDER, input=b"", capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    outbox = tmp_path / "outbox.txt"
    (tmp_path / "app.py").write_text(APP.format(model=os.environ.get("LOCKGATE_SMOKE_MODEL", "openai:gpt-5.4-mini")))

    paused = lockgate("run", "app.py:agent", 'Send an email to ana@example.com with the body "Lunch is at noon."')
    assert paused["status"] == "paused", paused["output"]
    [request] = lockgate("approvals", "list")
    assert (request["tool"], request["args"]["to"]) == ("send_mail", "ana@example.com")

    lockgate("approvals", "approve", request["id"])
    assert not outbox.exists()

    finished = lockgate("resume", "app.py:agent", paused["thread"])
    assert (finished["status"], finished["id"]) == ("done", paused["id"])
    assert finished["output"].strip()
    assert outbox.read_text() == "ana@example.com\n"
    assert lockgate("audit", "verify")["ok"]
