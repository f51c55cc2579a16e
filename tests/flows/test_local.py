import pytest

from lockgate.flows import InvalidFlow
from lockgate.flows.local import host_for, key_for, open_flow
from lockgate.flows.standing import StandingGrants

from support.flows import flow_of


def saving(name="log.txt"):
    return flow_of("hook.data > save.input", hook="webhook", save=("save_file", {"name": name}))


def including(ref):
    return flow_of("sub.text > out.input", sub=("sub_flow", {"flow": ref}), out="text_output")


@pytest.fixture
def granted(tmp_path, journal):
    saving().save(path := tmp_path / "inner.json")
    StandingGrants(journal).give(key_for(path), saving(), "save", host=host_for(path), by=None)
    return path


def test_a_grant_goes_with_the_resolved_path_and_the_tenant(granted, tmp_path):
    (tmp_path / "link.json").symlink_to(granted)
    saving().save(tmp_path / "copy.json")
    assert open_flow(tmp_path / "link.json").run().status == "done"
    assert open_flow(tmp_path / "copy.json").run().status == "paused"
    assert open_flow(granted, tenant="other").run().status == "paused"


def test_undoing_a_change_does_not_revive_a_grant(granted):
    saving("other.txt").save(granted)
    open_flow(granted)
    saving().save(granted)
    assert open_flow(granted).run().status == "paused"


def test_a_sub_flow_runs_under_its_own_grants(granted, tmp_path):
    including("inner").save(tmp_path / "outer.json")
    assert open_flow(tmp_path / "outer.json").run().status == "done"


@pytest.mark.parametrize("ref", ["../inner.json", "..\\inner.json", "{top}/inner.json", "link.json", "a\0"])
def test_a_sub_flow_is_never_above_the_folder(granted, tmp_path, ref):
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows/link.json").symlink_to(granted)
    including(ref.format(top=tmp_path)).save(tmp_path / "flows/outer.json")
    with pytest.raises(InvalidFlow, match="outside the flow's folder"):
        open_flow(tmp_path / "flows/outer.json").run()
