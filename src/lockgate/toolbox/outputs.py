"""`sandbox_files`: gives an application the files that a thread's sandboxed code has made."""

from __future__ import annotations

from lockgate.core.counts import check_counts
from lockgate.core.errors import ToolError, UsageError
from lockgate.core.users import User
from lockgate.gate.scope import current
from lockgate.journal import scratch
from lockgate.journal.journal import Journal
from lockgate.toolbox.files.copying import MAX_FILES, NOTHING, Caps
from lockgate.toolbox.files.paths import is_plain
from lockgate.toolbox.files.reading import entries
from lockgate.toolbox.files.tree import Tree, worded
from lockgate.toolbox.systems import require_posix


def sandbox_files(
    journal: Journal, thread: str, *, user: User | str | None = None, glob: str = "*", max_bytes: int = 100_000_000
) -> dict[str, bytes]:
    """The files that `shell` and `full_python` have left in a thread's scratch folder on this machine, by path.

    Their names and content are a model's, so they are untrusted. No path leads out of the folder that it is joined
    to. Links, hard links, special files, caches and names with invisible characters are left out.

    Args:
        journal: The one that holds the thread, such as `agent.journal`.
        thread: The thread's id.
        user: Its owner.
        glob: Chooses files at any depth, as in `*.{png,csv}`.
        max_bytes: The most that they may come to. More is an error.
    """
    require_posix("sandbox_files()")
    check_counts(max_bytes=max_bytes)
    if not isinstance(journal, Journal):
        raise UsageError(f"sandbox_files takes a Journal, such as agent.journal, not a {type(journal).__name__}.")
    if current.get() is not None:
        raise UsageError("Call sandbox_files outside a run. Within one, the files would come without their labels.")
    stored, _ = journal.read(thread, journal.user(user))
    caps = Caps(max_bytes, max_bytes, MAX_FILES)
    try:
        with worded(()), scratch.held(stored.genesis) as folder, Tree(folder, NOTHING, (), caps.bytes) as tree:
            wanted = (one for one in entries(tree, (), glob) if one.kind == "file" and all(map(is_plain, one.parts)))
            fitting = caps.counted(wanted, "The files come to more than {}. Narrow glob, or raise max_bytes.")
            return {"/".join(found.parts): tree.load(found).data for found in fitting}
    except ToolError as error:
        raise UsageError(str(error)) from None
