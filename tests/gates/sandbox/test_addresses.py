from ipaddress import ip_address

import pytest
from pydantic import ValidationError

from bot.settings import Settings
from gates.sandbox.addresses import Rules, refusal

PUBLIC = "93.184.215.14"
PRIVATE = [
    *("127.0.0.1", "127.8.9.10", "0.0.0.0", "10.0.0.1", "172.16.0.1", "172.31.255.255"),
    *("192.168.1.1", "169.254.169.254", "100.100.100.200", "168.63.129.16", "224.0.0.1"),
    *("::1", "::", "fe80::1", "fd00:ec2::254", "ff02::1", "::ffff:127.0.0.1", "::127.0.0.1"),
    *("64:ff9b::a00:1", "2002:a00:1::1", "fec0::1"),
]


def allows(rules, host, port, *addresses, redis=()):
    return not refusal(rules, host, port, [*map(ip_address, addresses)], [*map(ip_address, redis)])


@pytest.mark.parametrize("address", [PUBLIC, "172.32.0.1", "2606:4700::1", f"::ffff:{PUBLIC}"])
def test_public_addresses_are_open_on_the_web_ports_alone(address):
    assert [allows(Rules(), "a.example", port, address) for port in (80, 443, 22)] == [1, 1, 0]


@pytest.mark.parametrize("address", PRIVATE)
def test_one_private_address_closes_a_host_unless_it_is_listed(address):
    assert not allows(Rules(), "a.example", 443, PUBLIC, address)
    assert allows(Rules(allowed=frozenset({"a.example"})), "A.example.", 443, address)


@pytest.mark.parametrize(
    ("listed", "host", "port", "expected"),
    [
        ("a.example", "a.example", 8080, False),
        ("a.example:8080", "a.example", 8080, True),
        ("a.example:8080", "a.example", 443, False),
        ("a.example", "nota.example", 443, False),
        ("*.a.example", "wheels.a.example", 443, True),
        ("*.a.example", "a.example.other.example", 443, False),
        ("[::1]:81", "::1", 81, True),
    ],
)
def test_a_listing_opens_only_what_it_names(listed, host, port, expected):
    assert allows(Rules(allowed=frozenset({listed})), host, port, "10.0.0.1") == expected


def test_an_index_may_be_mirrored_at_a_private_address():
    assert allows(Rules(indexes=frozenset({"index.example:443"})), "index.example", 443, "10.0.0.1")


def test_narrowing_closes_everything_else():
    rules = Rules(indexes=frozenset({"b.example"}), only=frozenset({"a.example"}))
    assert allows(rules, "a.example", 443, "10.0.0.1")
    assert not allows(rules, "b.example", 443, PUBLIC)


def test_redis_is_closed_even_when_listed_or_under_another_name():
    rules = Rules(allowed=frozenset({"db:6379", "alias:6379", "db"}), redis=("db", 6379))
    assert not allows(rules, "db", 6379, "10.0.0.1")
    assert not allows(rules, "alias", 6379, "10.0.0.2")
    assert allows(rules, "db", 443, "10.0.0.1")


def test_redis_on_a_web_port_closes_only_its_own_addresses():
    rules = Rules(redis=("db.example", 443))
    assert not allows(rules, "alias.example", 443, PUBLIC, redis=[PUBLIC])
    assert allows(rules, "a.example", 443, "93.184.215.15", redis=[PUBLIC])


def test_a_bare_name_is_not_left_for_an_upstream_proxy_to_resolve():
    assert not allows(Rules(), "intranet", 443)


def test_hosts_are_set_as_a_list_without_schemes(monkeypatch):
    monkeypatch.setenv("TESTWRIGHT_INSTALL_ONLY_HOSTS", "a.example, *.b.example:8443")
    assert Settings().install_only_hosts == {"a.example", "*.b.example:8443"}
    monkeypatch.setenv("TESTWRIGHT_INSTALL_ONLY_HOSTS", "https://a.example/simple")
    with pytest.raises(ValidationError, match="without a scheme"):
        Settings()
