"""`observe_only`: find out what would ask for approval, before declaring any effects."""

from __future__ import annotations

from lockgate.unsafe.switch import Switch


def observe_only() -> Switch:
    """Run the calls that would have asked for approval, and record why each would have.

    A plain call holds for the whole process. In a `with` block it holds for the runs that the block starts.
    Limits still bind, and an action that may have happened already still waits for a person.
    """
    return Switch(
        "observe_only",
        "calls that need approval run unasked, so a hijacked model can use every tool. "
        "`lockgate threads show` lists them. Declare the tools' effects, then remove it.",
    )
