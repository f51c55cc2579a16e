import pytest

from lockgate import ToolError
from lockgate.toolbox.sql.confining import check_confined, confined
from lockgate.toolbox.sql.source import postgres_parameters

URL = "postgresql://ann:p%26ss%20w0rd@db.test/shop"


def test_a_url_is_pinned_to_the_addresses_that_were_checked_and_uses_none_of_the_servers_credentials(internet):
    internet.dns["db.test"] = [internet.PUBLIC]
    given = postgres_parameters(confined(f"{URL}?sslmode=verify-full&sslrootcert=system"))
    assert given.items() >= {"host": "db.test", "hostaddr": internet.PUBLIC, "password": "p&ss w0rd"}.items()
    assert given.items() >= {"port": "5432", "sslmode": "verify-full", "sslcertmode": "disable"}.items()


def test_a_name_with_any_internal_address_is_refused(internet):
    internet.dns["db.test"] = [internet.PUBLIC, "127.0.0.1"]
    with pytest.raises(ToolError, match=r"'db\.test:5432' to the internal hosts"):
        confined(URL)


@pytest.mark.parametrize(
    "url",
    [
        *(f"{URL}?{more}" for more in ("hostaddr=127.0.0.1", "service=own", "passfile=own", "sslrootcert=own.pem")),
        *(f"{URL}?{more}" for more in ("host=/sockets", "host=%40own", "host=db.test,other.test", "port=1,2")),
        "postgresql://ann@db.test/shop",
        "postgresql://ann:p4ssw0rd@/shop",
    ],
)
def test_a_url_cannot_draw_on_the_servers_own_files_sockets_or_password(internet, url):
    with pytest.raises(ToolError, match="On a server"):
        check_confined(url)
    assert internet.lookups == []
