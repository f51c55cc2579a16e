"""What a thread has read, as far as the gate cares."""

from __future__ import annotations

from typing import NamedTuple


class Labels(NamedTuple):
    """The sources of the untrusted text and of the private data in a thread. They only ever grow."""

    tainted: tuple[str, ...] = ()
    private: tuple[str, ...] = ()

    def union(self, other: Labels) -> Labels:
        """These labels and the other's, in the order first seen.

        :meta private:
        """
        if other in (self, CLEAN):
            return self
        return Labels(_merge(self.tainted, other.tainted), _merge(self.private, other.private))


CLEAN = Labels()


def _merge(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    return old + tuple([source for source in new if source not in old])
