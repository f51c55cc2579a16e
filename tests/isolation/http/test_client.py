import asyncio
import datetime
import gzip
import ssl
import threading
import tracemalloc
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lockgate.gate.uncertainty import is_uncertain
from lockgate.isolation.http import AddressRefused, Guard, HttpError, open_client, request, transport

from support.internet import Site

KEYS = {"Authorization": "Bearer k", "X-Api-Key": "k", "Cookie": "a=b", "Accept": "text/plain"}


def get(url, allow=(), method="GET", **options):
    return asyncio.run(request(Guard(allow), method, url, **options))


def to(url, status=302, **headers):
    return status, {"Location": url, **headers}, ""


def test_loopback_is_refused_before_anything_is_sent_until_it_is_named():
    site = Site("127.0.0.1", {"/": "Hi"})
    try:
        for host in ("127.0.0.1", "2130706433", "[::ffff:127.0.0.1]", "0x7f.1"):
            with pytest.raises(AddressRefused):
                get(f"http://{host}:{site.port}/")
        assert site.received == []
        reply = get(site.url, [site.host])
        assert (reply.status, reply.body, reply.is_internal) == (200, b"Hi", True)
    finally:
        site.close()


def test_it_connects_to_the_address_that_it_checked(internet):
    site, answers = internet.site("site.test", {"/": "Hi"}), iter([[internet.PUBLIC], ["10.0.0.5"]])
    internet.dns["site.test"] = lambda: next(answers)
    assert not get(site.url).is_internal
    assert (internet.lookups, internet.dialled) == (["site.test"], [internet.PUBLIC])
    assert site.received[0].headers["host"] == site.host


def test_an_address_that_does_not_answer_gives_way_to_the_next(monkeypatch):
    site = Site("two.test", {"/": "Hi"})

    async def addresses(self, host, port):
        return [ip_address("127.0.0.2"), ip_address("127.0.0.1")]

    def refusing_the_first(request, address, pinned=transport._pinned):
        if address == "127.0.0.2":
            raise transport.httpx2.ConnectError("refused")
        return pinned(request, address)

    monkeypatch.setattr(Guard, "addresses", addresses)
    monkeypatch.setattr(transport, "_pinned", refusing_the_first)
    try:
        assert get(site.url, method="POST", body=b"once").status == 200
    finally:
        site.close()
    assert [request.body for request in site.received] == [b"once"]


def test_each_redirect_is_checked_again(internet):
    inside = internet.site("wiki.test", {"/": "Secret"}, internal=True)
    outside = internet.site("site.test", {"/a": to("/b"), "/b": to(inside.url), "/file": to("file:///etc/passwd")})
    with pytest.raises(AddressRefused, match="not on the public internet"):
        get(f"{outside.url}/a")
    with pytest.raises(AddressRefused, match="redirected to the internal host"):
        get(f"{outside.url}/a", [inside.host])
    with pytest.raises(HttpError, match="starts with https://"):
        get(f"{outside.url}/file")
    assert inside.received == []


def test_a_name_that_turns_internal_between_redirects_is_refused(internet):
    site, answers = internet.site("site.test", {"/": to("/b")}), iter([[internet.PUBLIC], ["127.0.0.1"]])
    internet.dns["site.test"] = lambda: next(answers)
    with pytest.raises(AddressRefused):
        get(site.url)
    assert site.paths == ["/"]


def test_credentials_stay_with_their_origin_and_do_not_come_back(internet):
    home = internet.site("home.test", {"/back": "Hi"})
    other = internet.site("other.test", {"/": to(f"{home.url}/back")})
    home.pages |= {"/": to("/same", **{"Set-Cookie": "s=1"}), "/same": to(other.url)}
    assert get(home.url, headers=KEYS).url == f"{home.url}/back"
    sent = [[name for name in KEYS if request.headers.get(name.lower()) == KEYS[name]] for request in home.received]
    assert sent == [list(KEYS), list(KEYS), ["Accept"]]
    assert other.received[0].headers.keys().isdisjoint({"authorization", "x-api-key", "cookie"})


def test_a_body_is_never_sent_on_to_another_place(internet):
    other = internet.site("other.test")
    reply = get(internet.site("site.test", {"/": to(other.url, 307)}).url, method="POST", body=b"mine")
    assert (reply.status, other.received) == (307, [])


def test_a_loop_of_redirects_ends(internet):
    site = internet.site("site.test", {"/": to("/")})
    with pytest.raises(HttpError, match="more than 5 times"):
        get(site.url)
    assert len(site.received) == 6


def test_size_is_capped_after_decompression_without_holding_the_rest(internet):
    bomb = gzip.compress(bytes(100_000_000), 1)
    site = internet.site("site.test", {"/": (200, {"Content-Encoding": "gzip"}, bomb), "/plain": "x" * 1000})
    assert (get(f"{site.url}/plain", max_bytes=1000).is_cut, get(f"{site.url}/plain", max_bytes=999).is_cut) == (
        False,
        True,
    )
    tracemalloc.start()
    try:
        reply, peak = get(site.url, max_bytes=1000), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (reply.body, reply.is_cut) == (bytes(1000), True)
    assert peak < 10_000_000


def test_layers_of_compression_and_broken_ones_are_refused(internet):
    twice = 200, {"Content-Encoding": "gzip, gzip"}, gzip.compress(gzip.compress(b"x"))
    site = internet.site("site.test", {"/": twice, "/bad": (200, {"Content-Encoding": "gzip"}, b"not gzip")})
    with pytest.raises(HttpError, match="several times over"):
        get(site.url)
    with pytest.raises(HttpError, match="failed"):
        get(f"{site.url}/bad")


def test_an_answer_that_trickles_meets_the_deadline_and_counts_as_uncertain(internet):
    over = threading.Event()

    def trickle(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not over.wait(0.02):
            handler.wfile.write(b"x")

    with pytest.raises(HttpError, match=r"no whole answer within 0\.3 seconds") as raised:
        get(internet.site("site.test", {"/": trickle}).url, timeout=0.3)
    over.set()
    assert is_uncertain(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        *("site.test/page", "ftp://site.test/", "http:///x", "https://bank.test@site.test/", "http://site.test:x/"),
        *("http://site.test\\@evil.test/", "http://si%74e.test/", "http://site.test/a\r\nX: y", "http://xn--a.test/"),
        *(
            "http://site.test/" + "x" * 9000,
            "http://site.test:0/",
            "http://site.test:99999/",
            "http://[::1/",
            "http://\ud800/",
        ),
    ],
    ids=lambda url: ascii(url[:40]),
)
def test_a_url_that_is_not_what_it_seems_is_refused(internet, url):
    internet.dns["site.test"] = [internet.PUBLIC]
    with pytest.raises(HttpError):
        get(url)
    assert internet.dialled == []


def test_a_bad_header_is_not_quoted(internet):
    with pytest.raises(HttpError, match="cannot carry") as raised:
        get(internet.site("site.test").url, headers={"X-Key": "hunter2\r\nX: y"})
    assert "hunter2" not in str(raised.value)


def test_a_proxy_in_the_environment_is_not_used(internet, monkeypatch):
    proxy, site = internet.site("127.0.0.1"), internet.site("site.test", {"/": "Hi"})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert (get(site.url).body, proxy.received) == (b"Hi", [])


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate for site.test that the client trusts."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=site.test")
    years = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *years)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("site.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (file := tmp_path / "site.pem").write_bytes(certificate.public_bytes(pem) + private)
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.load_verify_locations(file)
    monkeypatch.setattr(transport, "trust_store", lambda: trusting)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(file)
    return server


def test_the_certificate_is_checked_against_the_name_also_on_a_shared_address(internet, tls):
    def keep_alive(handler):
        handler.close_connection = False
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nHi")

    site = internet.site("site.test", {"/": keep_alive}, tls=tls)
    internet.dns["other.test"] = [internet.PUBLIC]

    async def both():
        async with open_client(Guard()) as client:
            assert (await client.get(site.url)).text == "Hi"
            await client.get(f"https://other.test:{site.port}")

    with pytest.raises(transport.httpx2.ConnectError, match="not valid for"):
        asyncio.run(both())
    assert len(site.received) == 1
