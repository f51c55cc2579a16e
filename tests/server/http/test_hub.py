"""What a stream does when the bell is silent, its caller is turned out, or the server closes."""

import asyncio

import pytest

from lockgate.server.http import hub
from lockgate.server.refusals import Forbidden

from support.sites import USER, Bench


@pytest.fixture
def site(journal):
    return Bench(journal)


def follow(site, run, act, is_welcome=lambda: True):
    """The names of the events that a follower gets, if `act` is done once it waits."""

    async def main():
        followed, names = hub.Hub(site), []
        waking = asyncio.create_task(followed.serve())
        asyncio.get_running_loop().call_later(0.05, act, followed)
        try:
            async for news in followed.follow(run, 0, USER, is_welcome):
                names += [event.name for event in news.events]
        finally:
            waking.cancel()
            assert followed.open == {}
        return names

    return asyncio.run(main())


def test_a_follower_hears_of_a_run_though_no_bell_rings(site, monkeypatch):
    monkeypatch.setattr(hub, "PULSE_SECONDS", 3600)
    monkeypatch.setattr(site.bell, "ring", lambda topic: None)

    assert follow(site, site.submit("echo", {}, modes=["updates"]), lambda _: site.work()) == ["metadata", "updates"]


def test_a_stream_ends_when_its_caller_is_no_longer_welcome(site, monkeypatch):
    monkeypatch.setattr(hub, "PULSE_SECONDS", 0.01)
    turned_out = []

    with pytest.raises(Forbidden):
        follow(site, site.submit("echo", {}), turned_out.append, lambda: not turned_out)


def test_a_closing_server_breaks_off_and_does_not_feign_an_end(site):
    with pytest.raises(hub.HangUp):
        follow(site, site.submit("echo", {}), hub.Hub.hang_up)


def test_a_closing_server_tells_a_caller_who_has_had_no_reply_yet(fronts):
    server = fronts()
    run = server.site.submit("echo", {})
    server.front.hub.hang_up()

    reply = server.http.post(f"/threads/t1/runs/{run.id}/cancel?wait=true")

    assert (reply.status_code, "The server is closing" in reply.text) == (503, True)
