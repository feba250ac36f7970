"""Running the operator's commands as an operator would."""

import os
import subprocess
import sys


def command(*arguments, cwd=None, **env):
    return subprocess.run(
        [sys.executable, "-m", "handlers", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in env.items()},
        capture_output=True,
        text=True,
    )


def lines_of(done, label):
    return [line[9:] for line in done.stdout.splitlines() if line.startswith(label)]
