import base64
import os

import pytest

from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from tests.gates.sandbox.programs import listener, python

FETCH = "import urllib.request as r; print(r.urlopen('http://{0}/a?b=1').read().decode())"
TUNNEL = """
import http.client, os
connection = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
connection.set_tunnel("{0}")
connection.request("GET", "/a?b=1")
print(connection.getresponse().read().decode())
"""
SEND = """
import os, socket
port = int(os.environ["HTTP_PROXY"].rpartition(":")[2])
connection = socket.create_connection(("127.0.0.1", port))
connection.sendall({0!r})
print(connection.recv(12).decode())
"""
both_ways = pytest.mark.parametrize("client", [FETCH, TUNNEL], ids=["plain", "tunnel"])


@pytest.fixture(autouse=True)
def no_upstream_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with listener() as server:
        yield server


@pytest.fixture
def install(tree):
    return lambda code, **settings: python(
        open_sandbox(Settings(**settings)), tree, code, network=True
    )


@both_ways
def test_loopback_is_closed_and_the_output_says_how_to_open_it(install, server, client):
    done = install(client.format(server.address))
    assert f"{server.address} is closed" in done.tail()
    assert "TESTWRIGHT_INSTALL_ALLOW_HOSTS" in done.tail()
    assert server.requests == []


@both_ways
def test_a_listed_host_is_reached(install, server, client):
    done = install(client.format(server.address), install_allow_hosts=server.address)
    assert done.tail() == "hello"
    assert [request.path for request in server.requests] == ["/a?b=1"]


def test_a_name_is_judged_by_what_it_resolves_to(install, server):
    assert "not public" in install(FETCH.format(f"localhost:{server.server_port}")).tail()


def test_the_operators_index_counts_as_listed_until_the_list_is_narrowed(
    install, server, monkeypatch
):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server.address}/simple")
    assert install(FETCH.format(server.address)).ok
    assert not install(FETCH.format(server.address), install_only_hosts="index.example").ok


@both_ways
def test_redis_is_closed_even_when_listed(install, server, client):
    settings = {"redis_url": f"redis://{server.address}/0", "install_allow_hosts": server.address}
    assert "Redis's port" in install(client.format(server.address), **settings).tail()
    assert server.requests == []


def test_a_step_without_the_network_has_no_proxy(tree, server):
    sandbox = open_sandbox(Settings(install_allow_hosts=server.address))
    assert not python(sandbox, tree, FETCH.format(server.address)).ok
    assert server.requests == []


@pytest.mark.parametrize(("client", "method"), [(FETCH, "GET"), (TUNNEL, "CONNECT")])
def test_an_upstream_proxy_is_used_and_its_password_stays_outside(
    install, server, monkeypatch, client, method
):
    with listener(lambda _: (403, b"")) as upstream:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://me:dummy-secret@{upstream.address}")
        code = "import os; print(os.environ)\n" + client.format(server.address)
        done = install(code, install_allow_hosts=server.address)
    [request] = upstream.requests
    assert (request.command, server.address in request.path) == (method, True)
    assert base64.b64decode(request.headers["Proxy-Authorization"][6:]) == b"me:dummy-secret"
    assert b"dummy-secret" not in done.stdout
    assert server.requests == []


def test_no_proxy_passes_over_the_upstream_proxy(install, server, monkeypatch):
    with listener() as upstream:
        monkeypatch.setenv("http_proxy", f"http://{upstream.address}")
        monkeypatch.setenv("no_proxy", ".corp.example, 127.0.0.1")
        install(FETCH.format(server.address), install_allow_hosts=server.address)
    assert (len(server.requests), len(upstream.requests)) == (1, 0)


@pytest.mark.parametrize(
    "head",
    [
        "nonsense",
        "GET /relative HTTP/1.1",
        "GET http://{0}/ HTTP/1.1\r\nA: b\nC: d",
        "CONNECT {0}0000 HTTP/1.1",
    ],
)
def test_a_malformed_request_is_answered_and_goes_nowhere(install, server, head):
    code = SEND.format(f"{head.format(server.address)}\r\n\r\n".encode())
    assert install(code, install_allow_hosts=server.address).stdout == b"HTTP/1.1 400\n"
    assert server.requests == []
