import json
import subprocess
import sys

SECRET = "dummy-webhook-secret"
PROGRAM = f"""
import logging, structlog
from bot.runs.logs import configure_logging, log_event
from bot.values.recorder import Recorder
from bot.settings import Settings

configure_logging(Settings(gitlab_webhook_secret={SECRET!r}))
structlog.get_logger().info("ours", detail=ValueError({SECRET!r}))
logging.getLogger("library").warning("theirs %s", {SECRET!r})
Recorder(log_event).event("progress", text={SECRET!r})
raise RuntimeError({SECRET!r})
"""


def test_no_way_into_the_log_lets_a_secret_through():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)

    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert [line["event"] for line in lines] == ["ours", "theirs [redacted]", "progress", "crashed"]
    assert "RuntimeError: [redacted]" in lines[-1]["exception"]
    assert SECRET not in done.stderr
