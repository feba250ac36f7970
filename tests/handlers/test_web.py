import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from bot.store import connect
from handlers.web import create_app
from handlers.webhooks.receiver import MAX_BODY_BYTES
from handlers.webhooks.registry import open_receivers
from tests.fakes.forges import forge  # noqa: F401
from tests.scenarios.service import ROOT, RedisServer


class Web:
    def __init__(self, fake, redis):
        settings = fake.settings(redis_url=redis.url, metrics_token="dummy-metrics-token")
        self.forge, self.redis, self.store = fake, redis, connect(settings)
        self.client = create_app(settings, self.store, open_receivers(settings)).test_client()
        self.pull = fake.create_repo().open_pull({"shop.py": "x = 1\n"})
        self.opened = fake.webhooks.log[-1]

    def send(self, delivery, headers=None):
        headers = dict(headers or self.forge.webhooks.headers(delivery))
        route = f"/webhooks/{self.forge.name}"
        return self.client.post(route, data=delivery.body, headers=headers).status_code


@pytest.fixture
def web(forge):  # noqa: F811
    with RedisServer() as redis:
        yield Web(forge, redis)


def test_an_event_is_stored_before_it_is_answered_and_only_once(web):
    assert [web.send(web.opened), web.send(web.opened)] == [202, 200]
    assert web.store.ledger.due() == [f"reviews|{web.pull.repo.reference.key}|1|"]


def test_each_kind_of_bad_request_has_its_status_and_stores_nothing(web):
    web.pull.comment("Nice")
    remark = web.forge.webhooks.log[-1]
    bodies = (b"{", b"[]", b"\xff", b" " * (MAX_BODY_BYTES + 1), b" " * (MAX_BODY_BYTES + 2))

    statuses = [web.send(replace(web.opened, body=body)) for body in bodies]
    assert statuses == [400, 400, 400, 413, 413]
    assert web.send(remark) == web.send(replace(web.opened, name="star", body=b"{}")) == 200
    assert web.send(web.opened, {"Content-Type": "application/json"}) == 401
    web.forge.webhook_secret = "wrong"
    assert web.send(web.opened) == 401
    assert web.client.post("/webhooks/gitea").status_code == 404
    assert web.store.ledger.waiting() == []


def test_an_event_refused_while_redis_is_down_is_taken_when_sent_again(web):
    web.redis.kill()
    assert web.send(web.opened) == 503
    web.redis.start()
    assert web.send(web.opened) == 202


def test_a_full_redis_is_not_ready(web):
    web.redis.client.config_set("maxmemory", 1)
    assert web.client.get("/readyz").status_code == web.send(web.opened) == 503


def test_metrics_need_their_token(web):
    bearer = {"Authorization": "Bearer dummy-metrics-token"}
    assert web.client.get("/metrics").status_code == 401
    assert b"testwright_queue_depth" in web.client.get("/metrics", headers=bearer).data


@pytest.mark.parametrize(
    ("secret", "said"), [("", "TESTWRIGHT_GITLAB_WEBHOOK_SECRET"), ("dummy-secret", "--port")]
)
def test_serve_refuses_to_start_without_a_secret_or_a_free_port(tmp_path, secret, said):
    env = {"HOME": str(tmp_path), "TESTWRIGHT_GITLAB_URL": "http://127.0.0.1:1"}
    env |= {"TESTWRIGHT_GITLAB_TOKEN": "dummy-token", "TESTWRIGHT_GITLAB_WEBHOOK_SECRET": secret}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "handlers", "serve", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 2
    assert said in done.stderr
