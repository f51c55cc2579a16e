"""No link lets a local server's code lie where it is not pinned."""

import pytest

from lockgate.core.errors import UsageError
from lockgate.toolbox.mcp import entries
from lockgate.toolbox.mcp.links import check_links

from support.extensions import add


@pytest.fixture
def project(tmp_path_factory):
    top = tmp_path_factory.mktemp("project").resolve()
    for folder in ("notes/lib", "common/data", "other"):
        (top / folder).mkdir(parents=True)
    (top / "notes/server.py").touch()
    (top / "other/in").symlink_to("../common/data")
    (top / "common/data/back").symlink_to("../../notes/server.py")
    return top


@pytest.mark.parametrize("kind", ["read", "write"])
@pytest.mark.parametrize(
    "target",
    ["../../common/data/a.py", "{}/common/data", "../../common", "../../other/in/a.py", "../../common/data/back"],
    ids=["into", "onto", "above", "by another link", "through"],
)
def test_a_link_to_a_declared_path_is_refused(project, target, kind):
    (project / "notes/lib/link").symlink_to(target.format(project))
    with pytest.raises(UsageError, match=r'"lib/link" of the server leads to .*common/data.* Put a copy'):
        check_links(str(project / "notes"), entries.Permissions(**{kind: [str(project / "common/data")]}))


@pytest.mark.sandbox
@pytest.mark.parametrize("target", ["../server.py", "../../notes/server.py", "..", "link", "/usr/bin/env"])
def test_a_server_is_added_with_links_that_stay_in_its_code_and_with_no_others(project, target):
    (project / "notes/lib/link").symlink_to(target)
    entry = add("notes", project / "notes", read=[project], tools={})
    (project / "notes/helper.py").symlink_to("../other/helper.py")
    with pytest.raises(UsageError, match="could change unseen"):
        add("notes", project / "notes", read=[project], tools={})
    assert (entries.load("notes"), list(entries.code_folder().iterdir())) == (entry, [entry.code.path.parent])
