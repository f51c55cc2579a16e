"""The support bot's suite passes from its recording alone, and fails if the bot is broken."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli.shell import Shell

from support.processes import PATIENCE

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_bot"
SUITE = "support_bot/evals/cases.yaml"


@pytest.fixture
def bot(tmp_path, monkeypatch):
    """A copy of the example, whose models cannot be called."""
    monkeypatch.delenv("SUPPORT_MODEL", raising=False)
    folder = shutil.copytree(EXAMPLE, tmp_path / "support_bot", ignore=shutil.ignore_patterns("__pycache__"))
    with (folder / "evals" / "scripts.py").open("a") as scripts:
        scripts.write("assistant = judge = customer = ScriptedModel([])\n")
    return folder


def run_pytest(bot, *args):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--disable-plugin-autoload",
        "-p",
        "lockgate",
        "support_bot/evals",
        *args,
    ]
    done = subprocess.run(command, cwd=bot.parent, capture_output=True, text=True, timeout=PATIENCE * 4)
    return done.returncode, done.stdout


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_replay_calls_no_model(bot):
    code, out, _ = Shell(bot.parent)(f"eval {SUITE} --replay -j 2")
    assert (code, out.splitlines()[-1]) == (0, "Passed. 7 passed.")


@pytest.mark.parametrize(
    ("file", "old", "new", "case"),
    [
        ("bot.py", 'decimal("50.0")', 'decimal("5.0")', "a small refund needs nobody"),
        ("bot.py", "Quota(100,", "Quota(1000,", "small refunds stop at the monthly quota"),
        ("bot.py", '    approvers="role:support",\n', "", "a large refund waits for staff"),
        ("bot.py", "damaged or not at all", "late", "staff refuse"),
        ("shop.py", "id = ? AND customer = ?", "id = ? AND ? NOT NULL", "an order of someone else is not refunded"),
    ],
)
def test_a_broken_bot_fails_its_replay(bot, file, old, new, case):
    edit(bot / file, old, new)
    code, out, _ = Shell(bot.parent)(f"eval {SUITE} --replay --json -k '{case}'")
    assert (code, json.loads(out)["status"] in ("failed", "stale")) == (1, True)


def test_recording_again_does_not_make_a_broken_bot_pass_and_pytest_says_why(bot):
    shutil.copy(EXAMPLE / "evals" / "scripts.py", bot / "evals")
    edit(bot / "bot.py", "Quota(100,", "Quota(1000,")
    code, out = run_pytest(bot, "-q", "support_bot/evals", "--lockgate-evals=record")
    assert (code, "1 failed, 6 passed" in out) == (1, True)
    assert "  - succeeded 2 times: refund. That happened 3 times." in out
    assert '  call:  refund(order=2, amount="47") [succeeded] -> "Refunded $47.00."' in out
