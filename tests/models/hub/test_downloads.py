"""A model is loaded only as it was pinned, and only from files that are data."""

import hashlib
import shlex
import subprocess
from contextlib import contextmanager

import pytest

from lockgate.core import lock
from lockgate.core.errors import ModelError, UsageError
from lockgate.models.hub import pins
from lockgate.models.hub.files import fetch, presence
from lockgate.models.hub.source import Source
from lockgate.models.local.contents import KIND, architecture

FILES = {"config.json": b"{}", "tokenizer.json": b"[1]", "model.safetensors": b"weights"}


def get(name="acme/chat"):
    return fetch(Source.parse(name), KIND)


def weights(name="acme/chat"):
    return get(name).paths["model.safetensors"].read_bytes()


def test_the_first_download_is_announced_and_pinned(hub, capsys):
    commit = hub.publish("acme/chat", FILES)
    assert weights() == b"weights"
    files = {name: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()} for name, data in FILES.items()}
    assert lock.read("models") == {"acme/chat": {"commit": commit, "files": files}}
    out, err = capsys.readouterr()
    assert (out, err.partition(" into ")[0]) == ("", "Downloading acme/chat (12 bytes) from Hugging Face")


def test_the_bar_counts_every_byte_once(hub, monkeypatch):
    class Counter(list):
        advance = list.append

    @contextmanager
    def progress(label, total, unit):
        yield (counter := Counter())
        seen[label] = sum(counter), total

    seen = {}
    monkeypatch.setattr("lockgate.models.hub.files.progress", progress)
    hub.publish("acme/chat", FILES)
    get()
    assert seen == {"Downloading acme/chat": (12, 12), "Checking acme/chat": (12, 12)}


def test_a_downloaded_model_needs_no_network(hub):
    hub.publish("acme/chat", FILES)
    get()
    hub.requests.clear()
    assert (weights(), presence(Source("acme/chat"), "models"), hub.requests) == (b"weights", (0, None), [])


def test_a_new_commit_is_taken_only_when_it_is_named(hub, tmp_path, monkeypatch):
    hub.publish("acme/chat", FILES)
    get()
    newer = hub.publish("acme/chat", FILES | {"model.safetensors": b"newer"})
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    assert (weights(), weights(f"acme/chat@{newer}")) == (b"weights", b"newer")


def test_a_branch_is_pinned_where_it_first_stood(hub):
    hub.publish("acme/chat", FILES, branch="v1")
    get("acme/chat@v1")
    hub.publish("acme/chat", FILES | {"model.safetensors": b"newer"}, branch="v1")
    assert weights("acme/chat@v1") == b"weights"


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_changed_on_disk_is_refused_with_a_fix_that_works(hub, name):
    hub.publish("acme/chat", FILES)
    get().paths[name].write_bytes(FILES[name][::-1])
    with pytest.raises(ModelError, match=f"{name} does not match its pin") as refusal:
        get()
    subprocess.run(shlex.split(str(refusal.value).rpartition("again: ")[2]), check=True)
    assert get().paths[name].read_bytes() == FILES[name]


@pytest.mark.parametrize("name", FILES)
def test_a_first_download_that_is_not_what_the_hub_listed_is_not_pinned(hub, name):
    hub.publish("acme/chat", FILES)
    hub.swapped[name] = FILES[name][::-1]
    with pytest.raises(ModelError, match=f"{name} does not match the hash that the hub gives"):
        get()
    assert lock.read("models") == {}


def test_a_hub_that_serves_other_bytes_for_a_built_in_pin_is_refused(hub):
    name = pins.DEFAULT_CHAT_MODEL
    pin = pins.BUILT_IN["models", name]
    hub.heads[name] = {pin.commit: pin.commit}
    hub.commits[pin.commit] = {file: file.encode() for file in pin.files}
    with pytest.raises(ModelError, match=r"config\.json does not match its pin"):
        get(name)


def test_pickles_and_code_are_never_downloaded(hub):
    hub.publish("acme/chat", FILES | {"pytorch_model.bin": b"p", "modeling.py": b"c", "adapter_config.json": b"a"})
    assert sorted(get().paths) == sorted(hub.downloads) == sorted(FILES)


def test_a_model_with_only_a_pickle_is_refused_before_any_download(hub):
    hub.publish("acme/chat", {"config.json": b"{}", "tokenizer.json": b"{}", "pytorch_model.bin": b"p"})
    with pytest.raises(ModelError, match="a pickle can run code"):
        get()
    assert hub.downloads == []


def test_a_file_that_is_put_beside_the_pinned_ones_is_not_used(hub):
    hub.publish("acme/chat", FILES)
    get().paths["config.json"].with_name("chat_template.jinja").write_text("planted")
    assert get().text("chat_template.jinja") == ""


def test_settings_that_name_code_are_dropped_at_any_depth(hub):
    code = {"auto_map": {}, "_attn_implementation_internal": "a/b", "attn_implementation": "a/b", "use_kernels": True}
    hub.publish("acme/chat", FILES | {"config.json": {"conv_kernel": 4, "text_config": code, **code}})
    assert architecture(get()) == {"conv_kernel": 4, "text_config": {}}


@pytest.mark.parametrize(
    ("name", "refusal", "said"),
    [
        ("acme/other", None, "no such model. Check its name"),
        ("acme/chat@v9", None, "no such revision"),
        ("acme/chat", (403, "GatedRepo"), "Accept its terms"),
        ("acme/chat", (403, ""), "HTTP 403"),
    ],
)
def test_a_refusal_names_its_cause(hub, name, refusal, said):
    hub.publish("acme/chat", FILES)
    hub.refusal = refusal
    with pytest.raises(ModelError, match=said):
        get(name)


def test_a_hub_that_is_down_is_named_as_the_cause(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match="could not be reached"):
        get()


@pytest.mark.parametrize("entry", [{}, "x", {"commit": "a" * 40, "files": {"../x": {"size": 1, "sha256": ""}}}])
def test_a_damaged_pin_is_refused_rather_than_made_anew(hub, entry):
    hub.publish("acme/chat", FILES)
    with lock.editing("models") as entries:
        entries["acme/chat"] = entry
    with pytest.raises(lock.LockError, match="entry for acme/chat"):
        get()


def test_a_folder_is_used_only_if_it_is_spelled_as_one(hub, tmp_path, monkeypatch):
    hub.publish("acme/chat", FILES)
    (folder := tmp_path / "acme/chat").mkdir(parents=True)
    for name in FILES:
        (folder / name).write_bytes(b"mine")
    monkeypatch.chdir(tmp_path)
    assert (weights("./acme/chat"), weights(folder), hub.requests) == (b"mine", b"mine", [])
    assert weights("acme/chat") == b"weights"
    with pytest.raises(ModelError, match="There is no folder"):
        get("./absent")


@pytest.mark.parametrize("name", ["", "gpt2", "a/b/c", "a/b@", "a/..", "a/b@../x", " a/b", "https://host/a/b", None])
def test_a_malformed_name_is_refused(name):
    with pytest.raises(UsageError, match="Write hf:ORG/NAME"):
        Source.parse(name)
