"""What the operator's settings and signals do. These need services of their own."""

import json
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack
from socket import create_connection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.store.connection import private_socket
from tests.fakes.forges import FAKES, wait_for
from tests.scenarios.service import ROOT, Process, Service, is_running
from tests.scenarios.world import SCRIPTED, live_review, open_world, posts, shop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_dollars_per_pull_request": 0.5, "max_dollars_per_repository": 0.75}
    folder = tmp_path_factory.mktemp("strict")
    with open_world(folder, allowed_repositories="acme", debounce_seconds=1, **limits) as world:
        yield world


@pytest.mark.parametrize("name", FAKES)
def test_quick_pushes_collapse_into_one_run(strict, name):
    forge = strict.forges[name]
    pull = strict.open(forge, draft=True)
    forge.webhooks.hold()
    pull.ready()
    for number in range(10):
        pull.push(shop(total=number + 2))
    ready, *pushes = forge.webhooks.drop()
    for delivery in (pushes[0], *pushes):
        forge.webhooks.send(delivery)
    strict.settle()
    forge.webhooks.send(ready)
    strict.settle()

    assert (strict.runs(pull), len(pull.bot_notes)) == (1, 1)
    assert "== 11" in live_review(pull)


@pytest.mark.parametrize("name", FAKES)
def test_workers_together_keep_to_the_caps(strict, name):
    repo = strict.repo(strict.forges[name])
    first = repo.open_pull(shop(total=1))
    for guidance in ("one", "two"):
        strict.settle()
        first.comment(f"/generate-tests {guidance}")
    strict.settle()
    others = [repo.open_pull(shop(total=number)) for number in range(2, 6)]
    strict.settle()

    assert "cap per pull request" in live_review(first)
    assert (strict.generations(first), sum(map(strict.generations, others))) == (2, 1)


@pytest.mark.parametrize("name", FAKES)
def test_an_owner_who_is_not_listed_is_not_served(strict, name):
    forge = strict.forges[name]
    pull = strict.repo(forge, owner="acme-evil").open_pull(shop(total=1))
    pull.comment("/generate-tests")
    strict.settle()

    assert [delivery.status for delivery in forge.webhooks.log[-2:]] == [200, 200]
    assert (strict.runs(pull), pull.bot_notes) == (0, [])


def test_usage_and_metrics_add_up_what_all_processes_did(strict):
    pull = strict.open(strict.forges["github"], shop(total=1, tax=2))
    strict.command(pull, "/reject-tests")
    strict.push(pull, shop(fee=3))
    strict.command(pull, "/approve-tests")

    def usage(*options):
        command = [sys.executable, "-m", "handlers", "usage", *options]
        return subprocess.check_output(command, env=strict.service.env, cwd=ROOT, text=True)

    rows = json.loads(usage("--json"))["repositories"]
    (row,) = [each for each in rows if each["key"] == pull.repo.reference.key and each["approved"]]
    assert (row["offered"], row["approved"], row["rejected"]) == (3, 1, 2)
    assert (row["runs"], row["dollars"]) == ({"proposed": 2}, 0.5)
    (line,) = [line for line in usage().splitlines() if line.startswith(f"{pull.repo.path} ")]
    assert " ".join(line.split()[1:]) == "2 proposed 3 1 2 0 $0.50 of $0.75 $0.50"

    families = text_string_to_metric_families(strict.service.request("GET", "/metrics").text)
    samples = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    where = (pull.repo.path, pull.repo.reference.key)
    assert samples["testwright_runs_total", *where, "proposed"] == 2
    assert samples["testwright_spent_dollars_total", *where] == 0.5
    assert samples["testwright_workers",] == 2
    assert samples["testwright_queue_depth", "reviews"] == 0
    assert samples["testwright_step_seconds_count", "judge"] >= 2


def test_serve_keeps_a_private_redis_drains_on_sigterm_and_resumes(tmp_path):
    with open_world(tmp_path, workers=1, own_redis=True) as world:
        service, forge = world.service, world.forges["gitlab"]
        socket = private_socket(service.settings)
        assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
        assert service.store.redis.config_get("port") == {"port": "0"}
        running = world.open_held(world.repo(forge))
        waiting = running.repo.open_pull(shop(tax=2))
        children = service.children().values()

        service.process.terminate()
        wait_for(lambda: "web" not in service.children())
        world.script.release(running)

        assert service.process.wait(120) == 0
        assert [len(pull.bot_notes) for pull in (running, waiting)] == [1, 0]
        assert not any(map(is_running, children))
        assert not [secret for secret in service.settings.secrets() if secret in service.log]

        with (
            Service(service.env, tmp_path / "again", 0, own_redis=True) as web_only,
            Process(["worker", "1"], service.env, tmp_path / "worker.log", SCRIPTED),
        ):
            forge.send_webhooks_to(web_only.url)
            web_only.signal(signal.SIGKILL, "redis")
            wait_for(lambda: waiting.bot_notes)
            running.comment("/approve-tests")
            wait_for(lambda: posts(running, "reply"))
        assert len(running.bot_commits) == 1


def test_a_run_past_its_time_limit_fails_visibly_and_a_timed_sweep_finds_it(tmp_path):
    with open_world(tmp_path, max_run_seconds=2, sweep_seconds=2) as world:
        pulls = []
        for forge in world.forges.values():
            forge.webhooks.hold()
            pulls.append(world.repo(forge).open_pull(shop("# stall", total=1)))

        wait_for(lambda: all(pull.bot_notes for pull in pulls))

        assert all("limit of 2 seconds" in live_review(pull) for pull in pulls)


def test_stalled_uploads_do_not_silence_the_web_process(strict):
    host, port = strict.service.url.removeprefix("http://").split(":")
    with ExitStack() as stack:
        for _ in range(40):
            stalled = stack.enter_context(create_connection((host, int(port))))
            stalled.sendall(
                b"POST /webhooks/github HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{"
            )

        assert strict.service.request("GET", "/healthz").ok
        stalled.settimeout(120)
        assert b" 400 " in stalled.recv(100)


def test_the_private_redis_logs_in_json_too(tmp_path):
    with open_world(tmp_path, workers=1, own_redis=True) as world:
        pass

    lines = [json.loads(line) for line in world.service.log.splitlines()]
    assert any(line["logger"] == "redis" for line in lines)
