"""What can be checked of the Dockerfile and the compose file with no container engine."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from lockgate.cli.journal import grant
from lockgate.cli.serve import serve, worker
from lockgate.server.settings import ServerSettings

ROOT = Path(__file__).parents[3]
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
COMMANDS = {"setup": ("journal grant", grant), "server": ("serve", serve), "worker": ("worker", worker)}


def said(instruction):
    return re.findall(rf"^{instruction} (.*)$", DOCKERFILE, re.MULTILINE)


def options_of(service):
    name, command = COMMANDS[service]
    words = [re.sub(r"\$\{\w+:-(.*)\}", r"\1", word) for word in SERVICES[service]["command"]]
    assert words[: len(name.split())] == name.split()
    return command.make_context(name, words[len(name.split()) :]).params


def test_the_server_and_workers_run_one_application_as_the_role_that_is_set_up():
    setup, server, worker = map(options_of, COMMANDS)

    assert {name for name, service in SERVICES.items() if "build" in service} == set(COMMANDS)
    assert server["targets"] == worker["targets"] == ("app.py:agent",)
    assert setup["server"]
    for name in ("server", "worker"):
        assert SERVICES[name]["environment"]["LOCKGATE_JOURNAL"].startswith(f"postgresql://{setup['role']}@postgres/")
        assert "OWNER_PASSWORD" not in str(SERVICES[name])
        assert int(SERVICES[name]["stop_grace_period"].removesuffix("s")) > ServerSettings().drain_seconds


def test_only_the_servers_port_is_published_and_only_on_loopback():
    port = options_of("server")["port"]

    assert [one for service in SERVICES.values() for one in service.get("ports", [])] == [f"127.0.0.1:{port}:{port}"]
    assert f":{port}/health" in SERVICES["server"]["healthcheck"]["test"][-1]


@pytest.mark.parametrize("service", SERVICES)
def test_no_secret_has_a_default(service):
    secrets = [value for name, value in SERVICES[service]["environment"].items() if re.search("PASSWORD|KEY", name)]

    assert secrets
    assert [value for value in secrets if not re.fullmatch(r"\$\{\w+:\?[^}]+\}", value)] == []


def test_the_image_is_built_from_named_files_and_runs_the_command_as_an_ordinary_user():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ignored = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    copied = {name for line in said("COPY") if not line.startswith("--from") for name in line.split()[:-1]}

    assert ignored[0] == "*"
    assert copied == {line[1:] for line in ignored if line.startswith("!")} >= {project["readme"], "pyproject.toml"}
    assert all((ROOT / name).exists() for name in copied)
    assert set(said("ARG")[0].removeprefix("EXTRAS=").split(",")) <= set(project["optional-dependencies"])
    assert json.loads(said("ENTRYPOINT")[-1]) == list(project["scripts"])
    assert int(said("USER")[-1]) > 0
