"""An install step's only way out: an HTTP proxy, in our process, that applies the address rules.

The step has a network of its own, with nothing but loopback. Before its command starts, a socket
is opened there and passed out to us. We accept on that, and connect from the machine's network.
"""

import base64
import re
import selectors
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import SplitResult, unquote, urlsplit

from gates.sandbox.addresses import Address, Rules, refusal

_PORT = 3128
PROXY_VARIABLES = {
    name: f"http://127.0.0.1:{_PORT}"
    for scheme in ("http", "https")
    for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", f"YARN_{scheme.upper()}_PROXY")
} | {"NODE_USE_ENV_PROXY": "1"}
OPEN_SOCKET = f"""
import socket, sys
listener = socket.create_server(("127.0.0.1", {_PORT}), backlog=512)
socket.send_fds(socket.socket(fileno=int(sys.argv[1])), [b"."], [listener.fileno()])
"""
_MOST_CONNECTIONS = 200
_MOST_REFUSALS = 10
_HEAD_LIMIT = 32_000
_CONNECT_SECONDS = 20
_IDLE_SECONDS = 300
_REQUEST_LINE = re.compile(r"([A-Z]+) ([!-~]+) HTTP/1\.[01]")
_HEADER = re.compile(r"([\w-]+):[ \t]*([^\r\n\0]*)")
_OUR_HEADERS = re.compile(r"host|connection|keep-alive|proxy-.*|upgrade|content-length")


class _RefusedError(Exception):
    def __init__(self, status: str, reason: str) -> None:
        self.status, self.reason = status, reason


@dataclass(frozen=True)
class _Request:
    method: str
    url: SplitResult
    host: str
    port: int
    headers: tuple[tuple[str, str], ...]
    length: int

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Proxy:
    def __init__(self, rules: Rules, upstream: Mapping[str, str]) -> None:
        """`upstream` holds the machine's own `https_proxy` and the like, which stay out here."""
        self._rules = rules
        self._upstream = {name.lower(): value for name, value in sorted(upstream.items()) if value}
        self._room = threading.Semaphore(_MOST_CONNECTIONS)
        self.refusals: set[str] = set()

    @contextmanager
    def serving(self) -> Iterator[int]:
        """Gives the descriptor over which OPEN_SOCKET passes its socket."""
        ours, theirs = socket.socketpair()
        stopped, stop = socket.socketpair()
        with ours, theirs, stopped, stop:
            thread = threading.Thread(target=self._accept, args=(ours, stopped), daemon=True)
            thread.start()
            try:
                yield theirs.fileno()
            finally:
                stop.send(b".")
                thread.join()

    def _accept(self, channel: socket.socket, stopped: socket.socket) -> None:
        if stopped in _readable([channel, stopped], None):
            return
        for descriptor in socket.recv_fds(channel, 1, 1)[1]:
            with socket.socket(fileno=descriptor) as listener:
                listener.set_inheritable(False)
                listener.setblocking(False)
                while stopped not in _readable([listener, stopped], None):
                    if self._room.acquire(timeout=0.2):
                        threading.Thread(
                            target=self._serve, args=(_next(listener),), daemon=True
                        ).start()

    def _serve(self, client: socket.socket | None) -> None:
        try:
            if client:
                with client, suppress(OSError):
                    client.settimeout(_IDLE_SECONDS)
                    self._answer(client)
        finally:
            self._room.release()

    def _answer(self, client: socket.socket) -> None:
        try:
            request = _parse(_read_head(client))
            server, upstream = self._connect(request)
        except _RefusedError as error:
            if len(self.refusals) < _MOST_REFUSALS:
                self.refusals.add(error.reason)
            head = f"HTTP/1.1 {error.status}\r\nConnection: close\r\n\r\n"
            client.sendall(f"{head}{error.reason}\n".encode())
            return
        with server:
            server.settimeout(_IDLE_SECONDS)
            if request.method != "CONNECT":
                server.sendall(_head(request, upstream))
                # Nothing past this one request: an upstream proxy would take it for another.
                _copy(client, server, request.length)
                _copy(server, client, None)
                return
            if upstream:
                server.sendall(_head(request, upstream))
                answer = _read_head(server)
                if not re.match(rb"HTTP/1\.. 2", answer):
                    client.sendall(b"HTTP/1.1 502 The upstream proxy refused\r\n\r\n")
                    return
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            _tunnel(client, server)

    def _connect(self, request: _Request) -> tuple[socket.socket, SplitResult | None]:
        addresses = _resolve(request.host)
        redis = self._rules.redis
        near = _resolve(redis[0]) if redis and redis[1] == request.port else []
        if reason := refusal(self._rules, request.host, request.port, addresses, near):
            raise _RefusedError("403 Forbidden", f"{request.authority} is closed: {reason}")
        # To the very addresses that were checked: asking for the name again could give others.
        targets = [(str(address), request.port) for address in addresses]
        if upstream := self._upstream_for(request):
            targets = [(upstream.hostname or "", upstream.port or 80)]
        failure = "its name is unknown"
        for target in targets:
            try:
                return socket.create_connection(target, _CONNECT_SECONDS), upstream
            except OSError as error:
                failure = f"{'the upstream proxy: ' if upstream else ''}{error.strerror or error}"
        raise _RefusedError("502 Bad Gateway", f"{request.authority} is out of reach: {failure}")

    def _upstream_for(self, request: _Request) -> SplitResult | None:
        scheme = "https" if request.method == "CONNECT" else "http"
        url = self._upstream.get(f"{scheme}_proxy") or self._upstream.get("all_proxy")
        direct = [
            name.lstrip("*.")
            for name in self._upstream.get("no_proxy", "").replace(",", " ").split()
        ]
        names = (f".{request.host}", f".{request.authority}")
        if not url or any(not end or name.endswith(f".{end}") for end in direct for name in names):
            return None
        upstream = urlsplit(url if "://" in url else f"http://{url}")
        if upstream.scheme != "http":
            raise _RefusedError("502 Bad Gateway", f"{scheme}_proxy must be an http:// address")
        return upstream


def _next(listener: socket.socket) -> socket.socket | None:
    try:
        return listener.accept()[0]
    except OSError:
        return None


def _resolve(host: str) -> list[Address]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


def _readable(sockets: list[socket.socket], seconds: float | None) -> list[object]:
    with selectors.PollSelector() as waiting:
        for each in sockets:
            waiting.register(each, selectors.EVENT_READ)
        return [key.fileobj for key, _ in waiting.select(seconds)]


def _read_head(source: socket.socket) -> bytes:
    """A byte at a time, so that what follows stays in the socket."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n") and len(head) < _HEAD_LIMIT and (byte := source.recv(1)):
        head += byte
    return bytes(head)


def _parse(head: bytes) -> _Request:
    first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    start, fields = _REQUEST_LINE.fullmatch(first), list(map(_HEADER.fullmatch, lines))
    headers = tuple((field[1], field[2]) for field in fields if field)
    named = {name.lower(): value for name, value in headers}
    with suppress(ValueError):
        if start and all(fields) and head.endswith(b"\r\n\r\n"):
            tunnel = start[1] == "CONNECT"
            url = urlsplit(f"//{start[2]}" if tunnel else start[2])
            length = int(named.get("content-length", "0"))
            plain = url.scheme == "http" and length >= 0 and "transfer-encoding" not in named
            if url.hostname and re.fullmatch(r"[\w.:-]+", url.hostname) and (tunnel or plain):
                return _Request(start[1], url, url.hostname, url.port or 80, headers, length)
    raise _RefusedError("400 Bad Request", "a request was not one that a proxy understands")


def _head(request: _Request, upstream: SplitResult | None) -> bytes:
    """Written anew, so that the other side reads the same request as we checked."""
    lines = [f"Host: {request.authority.removesuffix(':80')}"]
    if request.method == "CONNECT":
        target = request.authority
    else:
        path = (request.url.path or "/") + (f"?{request.url.query}" if request.url.query else "")
        target = f"http://{request.authority}{path}" if upstream else path
        lines += [f"{k}: {v}" for k, v in request.headers if not _OUR_HEADERS.fullmatch(k.lower())]
        lines += [
            "Connection: close",
            *([f"Content-Length: {request.length}"] if request.length else []),
        ]
    if upstream and upstream.username:
        login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    return "\r\n".join([f"{request.method} {target} HTTP/1.1", *lines, "", ""]).encode("latin-1")


def _copy(source: socket.socket, target: socket.socket, count: int | None) -> None:
    while count != 0 and (chunk := source.recv(min(count or 1 << 16, 1 << 16))):
        target.sendall(chunk)
        count = count and count - len(chunk)


def _tunnel(client: socket.socket, server: socket.socket) -> None:
    while ready := _readable([client, server], _IDLE_SECONDS):
        for source, target in ((client, server), (server, client)):
            if source in ready:
                if not (chunk := source.recv(1 << 18)):
                    return
                target.sendall(chunk)
