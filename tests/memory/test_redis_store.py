import pytest

from lockgate import Journal, LockgateError, Tampered, UsageError
from lockgate.gate.stand_ins import standing_in
from lockgate.memory import RedisStore

from support.memories import MEMORIES, poison
from support.redis_server import PASSWORD, client_of, running_redis

pytestmark = pytest.mark.redis

NS = ("notes",)


@pytest.fixture
def open_store(stores):
    return stores("redis")


@pytest.fixture
def client(redis_url):
    with client_of(redis_url) as client:
        yield client


def items(client):
    return sorted(client.keys("lockgate:*:*"))


def listing(item):
    return item.rpartition(b":")[0]


def test_redis_shows_no_user_namespace_key_or_text(open_store, client):
    open_store().of("the-user").put(("the-namespace",), "the-key", {"the-field": "the-text"})
    [item] = items(client)
    assert sorted(client.keys()) == [listing(item), item]
    assert "the-" not in repr([item, client.get(item), client.hgetall(listing(item))])


def test_redis_itself_expires_items_and_their_list(open_store, client):
    store = open_store(ttl={"default_ttl": 60})
    store.put(NS, "hour", {})
    [item] = items(client)
    store.put(NS, "day", {}, ttl=24 * 60)
    assert 3000 < client.ttl(item) <= 3600 < 80_000 < client.ttl(listing(item)) <= 86_400
    store.put(NS, "kept", {}, ttl=None)
    assert client.ttl(listing(item)) == -1
    store.delete(NS, "kept")
    assert 80_000 < client.ttl(listing(item)) <= 86_400


def test_an_item_that_redis_dropped_is_gone_and_the_rest_go_on(open_store, client):
    open_store().put(NS, "dropped", {})
    [item] = items(client)
    open_store().put(NS, "kept", {})
    client.delete(item)
    open_store().put(NS, "later", {})
    assert [found.key for found in open_store().search(NS)] == ["kept", "later"]
    assert client.hlen(listing(item)) == 3


def test_a_store_goes_on_after_redis_lost_everything(open_store, client):
    store = open_store()
    store.put(NS, "old", {})
    client.flushall()
    store.put(NS, "new", {})
    assert [[found.key for found in opened.search(NS)] for opened in (store, open_store())] == [["new"]] * 2


CHANGES = {
    "a bit": lambda client, item, other: client.set(item, bytes([client.get(item)[0] ^ 1]) + client.get(item)[1:]),
    "another's body": lambda client, item, other: client.set(item, client.get(other)),
    "unlisted": lambda client, item, other: client.hdel(listing(item), bytes.fromhex(item[-32:].decode())),
    "no head": lambda client, item, other: client.hdel(listing(item), "head"),
    "another type": lambda client, item, other: client.set(listing(item), "x"),
}


@pytest.mark.parametrize("owner", ["ada", "bob"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_altered_record_is_refused(open_store, client, change, owner):
    open_store().of("ada").put(NS, "k", {})
    [item] = items(client)
    open_store().of(owner).put(NS, "k" if owner == "bob" else "other", {})
    [other] = set(items(client)) - {item}
    change(client, item, other)
    store = open_store().of("ada")
    for _ in range(2):
        with pytest.raises(Tampered, match="cannot be trusted"):
            store.get(NS, "k")
    store.clear()
    assert (store.search(NS), client.exists(item, listing(item))) == ([], 0)


@pytest.mark.parametrize("with_stamp", [False, True])
def test_an_older_version_cannot_be_put_back(open_store, client, with_stamp):
    poison(open_store())
    [item] = items(client)
    body, stamps = client.get(item), client.hgetall(listing(item))
    open_store().put(MEMORIES, "rule", {"text": "Be brief."})
    client.set(item, body)
    if with_stamp:
        client.hset(listing(item), mapping={slot: stamp for slot, stamp in stamps.items() if slot != b"head"})
    with pytest.raises(Tampered):
        open_store().get(MEMORIES, "rule")


def test_a_forgotten_item_leaves_redis_and_cannot_be_brought_back(open_store, client):
    poison(open_store())
    [item] = items(client)
    body = client.get(item)
    open_store().forget(MEMORIES, "rule")
    assert items(client) == []
    client.set(item, body)
    assert open_store().get(MEMORIES, "rule") is None


def test_an_evaluation_neither_reads_nor_writes_redis(open_store, client):
    store = open_store()
    store.put(NS, "real", {})
    before = client.keys()
    with standing_in(journal=Journal("memory://")):
        poison(store)
        assert [item.key for item in store.search(())] == ["rule"]
    assert (client.keys(), [item.key for item in store.search(())]) == (before, ["real"])


def test_a_server_that_is_gone_is_named_without_its_password():
    with running_redis() as url, RedisStore(url) as store:
        store.put(NS, "k", {})
    with store, pytest.raises(LockgateError, match="Cannot use Redis at unix:///") as raised:
        store.get(NS, "k")
    assert PASSWORD not in f"{raised.value} {store!r}"


@pytest.mark.parametrize("url", [None, "localhost:6379", f"redis://:{PASSWORD}@localhost:port", "unix:///x?colour=1"])
def test_a_faulty_url_is_refused_and_not_repeated(url):
    with pytest.raises(UsageError, match="not a URL of Redis") as raised:
        RedisStore(url)
    assert PASSWORD not in str(raised.value)


def test_a_journal_that_would_lose_the_keys_is_refused(redis_url):
    with pytest.raises(UsageError, match="journal in memory"):
        RedisStore(redis_url, journal=Journal("memory://"))
