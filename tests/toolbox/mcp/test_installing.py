"""Packages are installed by the real pip and npm, from a folder or a registry on loopback."""

import base64
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from lockgate import Agent
from lockgate.core.errors import UsageError
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.mcp import ExtensionError, close_extensions, diffs, entries, extension, installing
from lockgate.toolbox.mcp.sources import parse

from support.extensions import accept, add

PUBLISHED = "mcp-server-time==2026.10.10"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The only place where pip looks."""
    for name in [name for name in os.environ if name.lower().startswith(("pip_", "npm_"))]:
        monkeypatch.delenv(name)
    (folder := tmp_path / "index").mkdir()
    for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "NO_CACHE_DIR": "1", "FIND_LINKS": folder}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    return folder


def trap(index):
    """Python that leaves a trace if it is ever run."""
    return f"import os; open({str(index / 'ran')!r}, 'w').close()\n"


def wheel(index, name, version="1.0", *, needs=(), scripts=()):
    info, needed = f"{name}-{version}.dist-info", "".join(f"Requires-Dist: {need}\n" for need in needs)
    files = {
        f"{name}.py": trap(index),
        f"{name}.pth": trap(index),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needed}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\n" + "".join(f"{s} = {name}:main\n" for s in scripts),
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path := index / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)
    return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


def tarball(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def test_a_package_and_its_dependencies_are_hashed_and_none_of_it_runs(index):
    hashes = [wheel(index, "clock", needs=["zones"], scripts=["tick"]), wheel(index, "zones", scripts=["zones"])]
    code = installing.install("clock", source := parse(["Clock==1.0", "--utc"]))
    assert code.command == ("python", "-S", "-P", "/extension/bin/tick", "--utc")
    assert {name: package.hash for name, package in code.packages.items()} == {"clock": hashes[0], "zones": hashes[1]}
    assert not (index / "ran").exists()
    assert diffs.of_code(source, code) == ""
    (code.path / "zones.py").write_text("")
    assert diffs.of_code(source, code) == 'changed: "zones.py"'
    review = diffs.of_installs(code, installing.as_it_is("clock", source, code))
    assert review.startswith('changed: "zones.py"\n  not shown, as the approved copy has changed\nwarning: ')

    newer = code.model_copy(update={"packages": code.packages | {"zones": entries.Package(version="1.1", hash="h")}})
    assert diffs.of_installs(code, newer).endswith(f"-zones 1.0 {hashes[1]}\n+zones 1.1 h")


@pytest.mark.parametrize("by_url", [False, True])
def test_a_dependency_that_would_have_to_be_built_is_refused(index, by_url):
    backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    sdist = index / "zones-1.0.tar.gz"
    sdist.write_bytes(tarball({"zones-1.0/pyproject.toml": backend, "zones-1.0/backend.py": trap(index)}))
    wheel(index, "clock", needs=[f"zones @ {sdist.as_uri()}" if by_url else "zones"], scripts=["clock"])
    with pytest.raises(ExtensionError, match="must have wheels") as caught:
        installing.install("clock", parse(["clock==1.0"]))
    assert ("lets no build run" if by_url else "No matching distribution") in caught.value.details
    assert not (index / "ran").exists()
    assert list(entries.code_folder().iterdir()) == []


def test_of_several_programs_one_must_be_chosen():
    with pytest.raises(UsageError, match=r"programs tick, tock\. Choose one with --program"):
        installing._chosen(parse(["clock==1.0"]), ["tock", "tick"])
    assert installing._chosen(parse(["clock==1.0"], "tock"), ["tick", "tock"]) == "tock"


@pytest.fixture
def publish(index, internet, monkeypatch):
    """Puts clock@1.0.0, whose every script leaves a trace, in the only registry that npm knows. Gives its hash."""
    registry = internet.site("127.0.0.1")
    settings = {"registry": registry.url, "cache": index / "cache", "userconfig": index / "none", "noproxy": "*"}
    for name, value in {**settings, "ignore_scripts": "false"}.items():
        monkeypatch.setenv(f"NPM_CONFIG_{name.upper()}", str(value))

    def publish(**more):
        package = {"name": "clock", "version": "1.0.0", "bin": {"clock": "main.js"}, **scripts(index), **more}
        main = "console.error('It ran in', __dirname); process.exit(7)"
        data = tarball({"package/package.json": json.dumps(package), "package/main.js": main})
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
        versions = {"1.0.0": {**package, "dist": {"tarball": f"{registry.url}/clock.tgz", "integrity": integrity}}}
        registry.pages["/clock"] = (200, {}, json.dumps({"name": "clock", "versions": versions}))
        registry.pages["/clock.tgz"] = (200, {}, data)
        return integrity

    return publish


def scripts(index):
    return {"scripts": dict.fromkeys(("preinstall", "install", "postinstall", "prepare"), f"touch {index}/ran")}


@pytest.mark.sandbox
@pytest.mark.parametrize("scheme", ["git+file://", "file:"])
def test_an_npm_dependency_from_git_or_a_folder_is_refused(index, publish, scheme):
    (zones := index / "zones").mkdir()
    (zones / "package.json").write_text(json.dumps({"name": "zones", "version": "1.0.0", **scripts(index)}))
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.run(["git", *command.split()], cwd=zones, check=True, env={"PATH": os.environ["PATH"]})
    publish(dependencies={"zones": f"{scheme}{zones}"})
    with pytest.raises(ExtensionError, match="from git"):
        installing.install("clock", parse(["clock@1.0.0"]))
    assert not (index / "ran").exists()


@pytest.mark.sandbox
def test_an_npm_package_is_installed_with_no_script_and_runs_in_the_sandbox(index, publish):
    integrity = publish()
    code = add("clock", "npx", "-y", "clock@1.0.0", tools={}).code
    assert code.command == ("node", "/extension/node_modules/clock/main.js")
    assert code.packages == {"clock": entries.Package(version="1.0.0", hash=integrity)}
    with pytest.raises(ExtensionError, match="exited with status 7") as caught:
        add("clock", "clock@1.0.0")
    assert caught.value.details == "It ran in /extension/node_modules/clock"
    assert entries.load("clock").code.path.is_dir()  # The one that was approved still stands.
    assert not (index / "ran").exists()


@pytest.mark.sandbox
def test_a_published_server_is_added_and_called(index, monkeypatch):
    wheels = Path(sys.prefix, "wheels")
    assert wheels.is_dir(), f"Run: pip download --only-binary :all: -d {wheels} {PUBLISHED}"
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    entry = add("time", PUBLISHED, "--local-timezone", "UTC")
    assert (sorted(entry.tools), "mcp" in entry.code.packages) == (["convert_time", "get_current_time"], True)
    accept("time", convert_time="read")
    ask = call("time_convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    run = Agent(ScriptedModel([ask, "Done."]), tools=[*extension("time")]).run("When is noon UTC in Tokyo?")
    close_extensions()
    assert json.loads(run.messages[-2].content)["target"]["datetime"].endswith("T21:00:00+09:00")
