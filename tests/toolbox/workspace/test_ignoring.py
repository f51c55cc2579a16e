"""A copy leaves out what the real folder's .gitignore files list."""

import os
import shutil
import subprocess

import pytest

from lockgate import Approve
from lockgate.testing import call
from lockgate.toolbox.workspace import IGNORED, workspace

from support.folders import agent_with, copies, fill, results

RULES = {
    ".gitignore": "\ufeff*.log\r\n#note\n!keep.log\nbuild/\n/top\ndocs/made\nlib/**\n!lib/kept\n**/deep/x\na/**/z\n"
    "\\#hash\n\\!bang\nspace\\ \ntrail  \nstar\\*\nn[^0-4]\nd[[:digit:]]\nCase\n*.{o,a}\n!build/back\n",
    "src/.gitignore": "!*.log\n/local\n",
    "env/.gitignore": "*\n",
}
LEFT_OUT = (
    *("a.log", "build/x", "build/back", "src/build/x", "top", "docs/made/x", "lib/x", "lib/y/z", "src/deep/x"),
    *(
        "a/z",
        "a/b/c/z",
        "#hash",
        "!bang",
        "space ",
        "trail",
        "star*",
        "n7",
        "d1",
        "Case",
        "src/local",
        "env/bin/python",
    ),
)
KEPT = (
    *("#note", "keep.log", "src/a.log", "docs/build", "src/top", "src/docs/made/x", "lib/kept", "space", "stars"),
    *("n3", "dx", "src/case", "x.o", "local", "src/in/local", ".gitignore", "src/.gitignore"),
)


@pytest.fixture
def project(tmp_path):
    return fill(tmp_path / "project", dict.fromkeys((*LEFT_OUT, *KEPT), "") | RULES)


def copied(root, **options):
    agent_with(workspace(root, **options), call("list_files")).run("Go")
    [copy] = copies()
    return {str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_file()}


def test_the_copy_leaves_out_what_is_listed(project):
    assert copied(project) == set(KEPT)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_reads_these_rules_the_same_way(project):
    def git(*words):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", *words], cwd=project, env=env, check=True, capture_output=True, text=True).stdout

    git("init")
    assert set(git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]) == copied(project)


@pytest.mark.parametrize(
    ("options", "more"),
    [({"gitignore": False}, {*LEFT_OUT, *RULES}), ({"ignored": [*IGNORED, "!/build"]}, {"build/x", "build/back"})],
)
def test_the_application_can_bring_paths_back(project, options, more):
    assert copied(project, **options) == {*KEPT, *more}


def test_what_is_listed_is_not_applied_and_the_model_is_told(root):
    fill(root, {".gitignore": "out/\n*.log\n", "old.log": "mine"})
    writes = [call("write_file", path=path, content="x") for path in (".gitignore", "old.log", "out/b")]
    agent = agent_with(workspace(root), call("read_file", path="old.log"), *writes, call("apply_changes"))
    run = agent.run("Go")
    assert results(run)[0] == "old.log is not in your copy, which leaves out what .gitignore lists."
    assert results(run)[2:] == ["Wrote old.log. It is never applied.", "Wrote out/b. It is never applied."]
    assert "Not applied:\n  old.log (a .gitignore lists it)\n  out (a .gitignore lists it)\n" in run.pending[0].preview
    agent.resume(run.thread, {run.pending[0].id: Approve()})
    assert ((root / "old.log").read_text(), (root / "out").exists()) == ("mine", False)


def test_a_new_rule_drops_none_of_the_threads_changes(root):
    edit = call("write_file", path="src/app.py", content="")
    agent = agent_with(workspace(root), edit, "Ready.", call("show_changes"))
    agent.run("Go", thread="t")
    fill(root, {".gitignore": "src\n", "src/new.py": ""})
    assert results(agent.run("More", thread="t"))[-1].endswith("of: .gitignore.]\nChanges: 1\n  change src/app.py")
