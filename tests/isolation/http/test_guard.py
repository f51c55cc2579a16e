"""The guard only judges addresses, so nothing here opens a connection."""

import asyncio

import pytest

from lockgate import UsageError
from lockgate.core import settings
from lockgate.isolation.http import AddressRefused, Guard, HttpError

INTERNAL = [
    *("127.0.0.1", "127.255.255.254", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1"),
    *("192.0.0.8", "192.0.2.1", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
    *("::1", "::", "fc00::1", "fec0::1", "ff02::1", "2001:db8::1", "2001::1", "64:ff9b:1::1"),
    *("::ffff:127.0.0.1", "::ffff:a00:1", "::127.0.0.1", "::ffff:0:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"),
]
SPELLINGS = ["2130706433", "0x7f000001", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.", "0", "017700000001"]
METADATA = [
    *("169.254.169.254", "169.254.170.2", "168.63.129.16", "100.100.100.200", "192.0.0.192"),
    *("fe80::1", "fe80::1%eth0", "fd00:ec2::254", "fd20:ce::254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe"),
]


def addresses(host, port=80, allow=()):
    return [str(address) for address in asyncio.run(Guard(allow).addresses(host, port))]


@pytest.mark.parametrize("address", INTERNAL + SPELLINGS)
def test_an_internal_address_is_refused_in_every_spelling(internet, address):
    with pytest.raises(AddressRefused, match="not on the public internet"):
        addresses(address)
    assert internet.lookups == []


@pytest.mark.parametrize("address", INTERNAL)
def test_a_name_is_refused_if_any_of_its_addresses_is(internet, address):
    internet.dns["site.test"] = [internet.PUBLIC, address]
    with pytest.raises(AddressRefused, match=r"adding 'site\.test:8080'"):
        addresses("site.test", 8080)


@pytest.mark.parametrize("address", METADATA)
def test_metadata_is_out_of_reach_even_of_a_named_host(internet, address):
    internet.dns["wiki.test"] = [address]
    for host in ("wiki.test", address, "2852039166"):
        with pytest.raises(AddressRefused, match="never reachable"):
            addresses(host, allow=["wiki.test", "169.254.169.254"])


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:4700::1111", "64:ff9b::808:808", "172.32.0.1"])
def test_a_public_address_passes(internet, address):
    internet.dns["site.test"] = [address]
    assert addresses("site.test", 8443) == addresses(address) == [address]


@pytest.mark.parametrize(
    ("entry", "host", "port", "passes"),
    [
        ("wiki.corp.test", "wiki.corp.test", 443, True),
        ("Wiki.Corp.Test.", "wiki.corp.test.", 80, True),
        ("wiki.corp.test", "wiki.corp.test", 6379, False),
        ("wiki.corp.test:8443", "wiki.corp.test", 8443, True),
        ("wiki.corp.test:8443", "wiki.corp.test", 443, False),
        ("corp.test", "wiki.corp.test", 80, False),
        ("*.corp.test", "wiki.corp.test", 80, True),
        ("*.corp.test", "evilcorp.test", 80, False),
        ("wiki.corp.test", "10.0.0.5", 80, False),
        ("10.0.0.5", "10.0.0.5", 80, True),
        ("10.0.0.5", "wiki.corp.test", 80, False),
        ("[0::1]:9000", "::1", 9000, True),
    ],
)
def test_naming_a_host_allows_that_host_and_port_only(internet, entry, host, port, passes):
    internet.dns = dict.fromkeys(["wiki.corp.test", "evilcorp.test"], ("10.0.0.5",))
    if passes:
        assert addresses(host, port, [entry])
    else:
        with pytest.raises(AddressRefused):
            addresses(host, port, [entry])


def test_the_operator_names_hosts_in_the_settings(internet, monkeypatch):
    internet.dns = dict.fromkeys(["a.test", "b.test"], ("10.0.0.5",))
    settings.file().parent.mkdir(parents=True, exist_ok=True)
    settings.file().write_text('[network]\ninternal_hosts = ["a.test"]')
    assert addresses("a.test") == ["10.0.0.5"]
    monkeypatch.setenv("LOCKGATE_NETWORK_INTERNAL_HOSTS", "c.test, b.test")
    assert addresses("b.test") == ["10.0.0.5"]
    with pytest.raises(AddressRefused):
        addresses("a.test")


@pytest.mark.parametrize("entry", ["*", "*.1", "http://wiki", "wiki/x", "10.0.0.0/8", "wiki:0", "wiki:70000", "[:]", 5])
def test_what_names_no_host_is_refused(entry):
    with pytest.raises(UsageError, match="does not name a host"):
        Guard([entry])


def test_an_unknown_name_is_said_to_be(internet):
    with pytest.raises(HttpError, match=r"There is no host nope\.test"):
        addresses("nope.test")
