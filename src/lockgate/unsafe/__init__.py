"""Every way to switch a protection off. Each warns when it is used, and is recorded in the runs that it affects."""

from lockgate.unsafe.switch import Switch

__all__ = ["Switch", "allow_hosted_tools", "allow_images", "allow_links", "observe_only", "skip_redaction"]


def observe_only() -> Switch:
    """Run the calls that would have asked for approval, and record why each would have.

    As with every opt-out, a plain call holds for the whole process, until the `stop()` of what it returns is called.
    In a `with` statement it holds only for the runs that the block starts.

    Limits still bind, and an action that may have happened already still waits for a person.
    """
    return Switch(
        "observe_only",
        "calls that need approval run unasked, so a hijacked model can use every tool. "
        "`lockgate threads show` lists them. Declare the tools' effects, then remove it.",
    )


def skip_redaction() -> Switch:
    """Let runs see the environment's secrets, and whatever looks like a key, as a secret scanner must.

    Values from the vault and minted ones are still redacted, and so are exports and the command line's output.
    """
    return Switch(
        "skip_redaction",
        "keys in prompts, tool results, errors and logs reach the model's provider and whoever reads the run. "
        "Keep it to a `with` block around the runs that must read keys.",
    )


def allow_links() -> Switch:
    """Leave the links in a model's text live after taint, wherever they lead. Images are still made inert."""
    return Switch(
        "allow_links",
        "a hijacked model can put private data in a link, which a click or a chat's preview sends away. "
        "List the hosts in trusted_hosts= instead, if you can.",
    )


def allow_images() -> Switch:
    """Leave a model's text as it is after taint, with its images, HTML and links, as when it writes code."""
    return Switch(
        "allow_images",
        "a hijacked model can put private data in an image's address, which is sent away with no click. "
        "Use it only for text that is never rendered.",
    )


def allow_hosted_tools() -> Switch:
    """Let models be built, and called, with settings that switch on their provider's own tools.

    A call to such a model taints its thread.
    """
    return Switch(
        "allow_hosted_tools",
        "a provider's tools run with no approval, policy, limit or record, so a hijacked model can send "
        "private data away in a search. Give the agent a tool of its own instead, if you can.",
    )
