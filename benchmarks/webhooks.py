"""Webhooks a second, beside a bare Flask route that enqueues one job on the same server.

python -m benchmarks.webhooks [--webhooks 5000] [--connections 50] [--rounds 3]
"""

import argparse
import http.client
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, request
from redis import Redis
from rq import Queue
from rq.serializers import JSONSerializer

from handlers.gunicorn_server import free_address, run_gunicorn
from tests.fakes.forges import FakeGitHub, wait_for
from tests.scenarios.service import Process, RedisServer, Service

ROUTE = "/webhooks/github"
# The stand-in sends only the fields that we read. These make a body as long as a real one.
UNREAD_FIELDS = {f"field_{n}": f"https://forge.invalid/{'x' * 36}" for n in range(330)}


def serve_bare(address, redis_url):
    app = Flask(__name__)
    queue = Queue("bare", connection=Redis.from_url(redis_url), serializer=JSONSerializer)

    @app.post(ROUTE)
    def webhook():
        queue.enqueue("builtins.id", len(request.get_data()))
        return "", 202

    run_gunicorn(app, address)


def signed_webhooks(forge, count):
    """Each opens another pull request, so that none is a repeat and none folds into another."""
    forge.create_repo().open_pull({"shop.py": "x = 1\n"})
    opened = forge.webhooks.log[-1]
    payload = json.loads(opened.body) | UNREAD_FIELDS
    for number in range(1, count + 1):
        payload["number"] = payload["pull_request"]["number"] = number
        payload["repository"]["id"] = 1 + number % 100
        delivery = replace(opened, id=f"delivery-{number}", body=json.dumps(payload).encode())
        yield delivery.body, dict(forge.webhooks.headers(delivery))


def send(address, webhooks, connections):
    """How many were accepted, and how many a second."""

    def send_share(share):
        connection, accepted = http.client.HTTPConnection(address, timeout=60), 0
        for body, headers in share:
            connection.request("POST", ROUTE, body, headers)
            response = connection.getresponse()
            response.read()
            accepted += response.status == 202
        connection.close()
        return accepted

    started = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        accepted = sum(pool.map(send_share, (webhooks[n::connections] for n in range(connections))))
    return accepted, len(webhooks) / (time.perf_counter() - started)


def answers(address):
    with suppress(OSError):
        connection = http.client.HTTPConnection(address, timeout=60)
        connection.request("GET", "/")
        return connection.getresponse().status


def measure_bare(folder, webhooks, connections):
    address = free_address("127.0.0.1", 0)
    with RedisServer() as redis:
        arguments = ["--bare", address, redis.url]
        with Process(arguments, {}, folder / "bare.log", "benchmarks.webhooks"):
            wait_for(lambda: answers(address))
            accepted, rate = send(address, webhooks, connections)
        return min(accepted, len(Queue("bare", connection=redis.client))), rate


def measure_ours(folder, forge, webhooks, connections):
    with Service(forge.env, folder, workers=0) as service:
        accepted, rate = send(urlsplit(service.url).netloc, webhooks, connections)
        stored = sum(task.startswith("reviews|") for task in service.store.ledger.waiting())
        return min(accepted, stored), rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--webhooks", type=int, default=5000)
    parser.add_argument("--connections", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bare", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.bare:
        return serve_bare(*options.bare)
    ratios, lost = [], 0
    with tempfile.TemporaryDirectory() as name, FakeGitHub(Path(name, "forge")) as forge:
        webhooks = list(signed_webhooks(forge, options.webhooks))
        size = len(webhooks[0][0])
        print(f"{len(webhooks)} webhooks of {size} bytes over {options.connections} connections")
        for _ in range(options.rounds):
            bare_kept, bare = measure_bare(Path(name), webhooks, options.connections)
            kept, ours = measure_ours(Path(name), forge, webhooks, options.connections)
            print(f"bare {bare:.0f}/s, {bare_kept} stored; Testwright {ours:.0f}/s, {kept} stored")
            ratios.append(ours / bare)
            lost += len(webhooks) - kept
    ratio = statistics.median(ratios)
    print(f"Median ratio {ratio:.2f} (target: at least 0.5), {lost} lost")
    return int(lost > 0 or ratio < 0.5)


if __name__ == "__main__":
    sys.exit(main())
