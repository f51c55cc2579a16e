"""Opt-outs from what is done to text. Each reaches as far as `observe_only` does."""

from __future__ import annotations

from lockgate.unsafe.switch import Switch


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
