"""Components that an exported flow can import, and the record of what they did."""

from lockgate import To
from lockgate.flows import Action

done = []


class Mail(Action):
    """Sends a mail."""

    type, effect = "mail", "send"

    def run(self, to: To[str], body: str) -> str:
        done.append((self.id, to, body))
        return f"Sent {body}"


class Jot(Action):
    """Writes a note."""

    type, effect, trusted, private = "jot", "write", True, False

    def run(self, body: str) -> str:
        done.append((self.id, body))
        return f"Wrote {body}"


class Inbox(Action):
    """Reads untrusted text."""

    type, effect = "inbox", "read"

    def run(self, folder: str = "") -> str:
        return f"Mail in {folder}"
