"""The real service as a process of its own, with a real Redis, for tests to talk to."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import requests
from redis import Redis, RedisError

from bot.settings import Settings
from bot.store import connect
from bot.store.keys import key
from bot.store.server import find_server, server_command
from tests.fakes.forges import wait_for

ROOT = Path(__file__).parents[2]
IMPATIENT = {
    "TESTWRIGHT_DEBOUNCE_SECONDS": "0",
    "TESTWRIGHT_RETRY_SECONDS": "0.01",
    "TESTWRIGHT_SWEEP_SECONDS": "86400",
    "TESTWRIGHT_DRAIN_SECONDS": "60",
    "TESTWRIGHT_MIN_FREE_MB": "0",
}


class RedisServer:
    def __enter__(self):
        # Not under pytest's folder, whose path can be too long for a socket.
        self._folder = tempfile.TemporaryDirectory(prefix="testwright-redis-")
        self.socket = Path(self._folder.name, "redis.sock")
        self.url = f"unix://{self.socket}"
        self.client = Redis.from_url(self.url)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def start(self):
        command = server_command(find_server(), self.socket.parent, self.socket)
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        with suppress(RedisError):
            return self.client.ping()


class Process:
    """One `testwright` command that keeps running. `module` may name another entry point."""

    def __init__(self, arguments, env, log, module="handlers"):
        self._command, self._env = [sys.executable, "-m", module, *arguments], env
        self._log = log

    def __enter__(self):
        private = ("TESTWRIGHT_", "ANTHROPIC_", "REDIS_URL")
        inherited = {
            name: text for name, text in os.environ.items() if not name.startswith(private)
        }
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, cwd=ROOT, env=inherited | self._env, stdout=log, stderr=log
            )
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(120)
        finally:
            self.process.kill()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def events(self, name):
        lines = [line for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [json.loads(line) for line in lines if f'"event": "{name}"' in line]

    def wait_for_event(self, name):
        wait_for(lambda: self.events(name) or self.process.poll() is not None)
        assert self.events(name), self.log
        return self.events(name)[0]

    def children(self):
        """The ids of the processes that it runs now, by name."""
        latest = {event["process"]: event["pid"] for event in self.events("process_started")}
        return {name: pid for name, pid in latest.items() if _status(pid)[1] == self.process.pid}

    def signal(self, number, *prefixes):
        for name, pid in self.children().items():
            if name.startswith(prefixes):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def kill_workers(self):
        self.signal(signal.SIGKILL, "commands", "approvals", "reviews")


class Service(Process):
    """`testwright serve`. With `own_redis` it is given no REDIS_URL."""

    def __init__(self, env, folder, workers=2, *, module="handlers", own_redis=False):
        folder.mkdir(parents=True, exist_ok=True)
        self.env = IMPATIENT | {"TESTWRIGHT_DATA_DIR": str(folder / "data")} | env
        self._own_redis, self._stack = own_redis, ExitStack()
        # With the user's own settings, a benchmark's sweep would reach their real repositories.
        empty = folder / "empty.env"
        empty.touch()
        arguments = ["serve", "--env-file", str(empty), "--port", "0", "--workers", str(workers)]
        super().__init__(arguments, self.env, folder / "serve.log", module)

    def __enter__(self):
        with ExitStack() as stack:
            if not self._own_redis and "REDIS_URL" not in self.env:
                self.redis = stack.enter_context(RedisServer())
                self.env["REDIS_URL"] = self.redis.url
            self.redis_url = self.env.get("REDIS_URL")
            super().__enter__()
            stack.callback(super().__exit__)
            self.url = self.wait_for_event("serving")["url"]
            wait_for(self._is_ready)
            named = {name.removeprefix("TESTWRIGHT_").lower(): v for name, v in self.env.items()}
            self.settings = Settings(_env_file=None, **named)
            self.store = connect(self.settings, patience=30)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def request(self, verb, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(verb, self.url + path, timeout=60, **options)

    def wait_idle(self, seconds=600):
        """Until no work is owed, including what is put off or held by a dead worker."""
        wait_for(lambda: not self.store.redis.keys(key("task", "*")), seconds)

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        with suppress(requests.ConnectionError):
            return self.request("GET", "/readyz").ok


def is_running(pid):
    return _status(pid)[0] != "Z"


def _status(pid):
    """Its state and its parent. One that is gone reads like one that has ended."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return "Z", 0
    return state, int(parent)
