import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.fakes.forges import forge

__all__ = ["forge"]


class Setup:
    """The real command, in a home of its own."""

    def __init__(self, home, stack):
        self.env_file = home / ".config/testwright/.env"
        self._env, self._stack = os.environ | {"HOME": str(home), "PYTHONUNBUFFERED": "1"}, stack

    def start(self, *arguments, env=(), stdin=subprocess.DEVNULL):
        process = subprocess.Popen(
            [sys.executable, "-m", "handlers", "setup", *map(str, arguments)],
            env=self._env | dict(env),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def run(self, *arguments, **more):
        process = self.start(*arguments, **more)
        said = process.stdout.read()
        return process.wait(), said


@pytest.fixture
def setup(tmp_path):
    with ExitStack() as stack:
        yield Setup(tmp_path, stack)
