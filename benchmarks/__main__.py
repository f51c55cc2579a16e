"""Reruns every benchmark, one after another, and names the page of the manual that has each one's figures.

    python benchmarks [NAME ...]

It needs the environment that `.ci/run` makes, and a quiet machine. The peers get environments of their own, in
benchmarks/.peers, which later runs use again. It exits with 1 if a benchmark fails or misses its target.
"""

import argparse
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).parent
PEERS = {
    "langgraph": ["--compile-bytecode", "langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7", "langgraph==1.3.6"],
    "langflow": ["langflow==1.13.0"],
    "dojo": ["--editable", str(HERE.parent), "--requirement", str(HERE / "dojo" / "requirements.txt")],
}
PAGES = {
    "compare": "speed.md#against-langgraph",
    "server": "speed.md#the-server",
    "flows": "speed.md#flows",
    "scale": "speed.md#ten-times-the-size",
    "soak": "speed.md#ten-minutes-under-load",
    "stopping": "stopping.md#measured",
    "code_tool": "code.md#speed",
    "sandbox": "sandbox.md#measured",
    "knowledge": "knowledge.md#speed-and-size",
    "langflow_starters": "langflow.md#measured",
    "studio": "studio.md#measured",
    "dojo": "agentdojo.md#results",
}


def program_of(peer: str, name: str) -> Path:
    """A program in a peer's environment, which is made if need be."""
    folder = HERE / ".peers" / peer
    stamp, wanted = folder / "installed", " ".join(PEERS[peer])
    if not (stamp.exists() and stamp.read_text() == wanted):
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", "uv"], check=True)
        install = [folder / "bin" / "uv", "pip", "install", "--quiet", "--python", folder]
        subprocess.run([*install, *PEERS[peer]], check=True)  # Resolving Langflow takes pip a very long time.
        stamp.write_text(wanted)
    return folder / "bin" / name


def command_for(name: str) -> list[str | Path]:
    python = program_of("dojo", "python") if name == "dojo" else sys.executable
    script = HERE / name if (HERE / name).is_dir() else HERE / f"{name}.py"
    peer = {"server": "langgraph", "flows": "langflow"}.get(name)
    return [python, script, *(["--peer", program_of(peer, peer)] if peer else [])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PAGES)}; the default is all")
    names = parser.parse_args().names or list(PAGES)
    if unknown := sorted(set(names) - set(PAGES)):
        parser.error(f"there is no benchmark {unknown[0]!r}")
    commands, failed = {name: command_for(name) for name in names}, []
    for name, command in commands.items():
        print(f"\n## {name}, for docs/{PAGES[name]}\n", flush=True)
        start = time.monotonic()
        if subprocess.run(command).returncode:
            failed.append(name)
        print(f"\nThat took {time.monotonic() - start:.0f} s.", flush=True)
    if failed:
        print(f"\nThese failed: {', '.join(failed)}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
