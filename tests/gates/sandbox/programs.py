"""Python inside the sandbox, and listeners outside it."""

import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

from gates.sandbox.command import Command


def python(sandbox, tree, code, **options):
    argv = [str(Path(sys._base_executable).resolve()), "-c", dedent(code)]
    shown = [Path(sys.base_prefix).resolve(), *options.pop("read_only", ())]
    return sandbox.run(Command(argv, tree, read_only=shown, **options))


@contextmanager
def listener(answer=lambda request: (200, b"hello")):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self)
            status, body = answer(self)
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_CONNECT = do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
