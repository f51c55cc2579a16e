"""Pages of the caller's threads. Only a search by what is sealed opens the threads that it passes over."""

from __future__ import annotations

from collections.abc import Callable

from lockgate.server.http.fields import Page
from lockgate.server.http.visits import Visit
from lockgate.server.running.threads import ServedThread, Sieve


def page_of_threads(
    visit: Visit, page: Page, sieve: Sieve, order: str, is_wanted: Callable[[ServedThread], bool] | None
) -> tuple[list[ServedThread], dict[str, str]]:
    """The threads, and the header that says where the next page begins."""
    skip = 0 if is_wanted else page.offset
    threads = visit.site.threads.of(visit.user, sieve, order, descending=page.sort_order != "asc", skip=skip)
    return page.cut(filter(is_wanted, threads), skipped=skip)
