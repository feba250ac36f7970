"""Checks of what the service talks to: Redis, the forges and the model. None of them writes."""

import re

from redis import Redis, RedisError

from bot.forges.registry import check_forges
from bot.operate.doctor.machine import install_hint, version_of
from bot.operate.doctor.results import CheckResult, failed, ok, skipped, warning
from bot.queue.dispatch import review_workers
from bot.settings import Settings
from bot.store import Store, StoreError, connect
from bot.store.connection import check_private
from bot.store.server import find_server


def check_redis(settings: Settings, *, needed: bool) -> list[CheckResult]:
    exposure = check_private(settings)
    try:
        store = connect(settings)
    except StoreError as error:
        return [failed("redis", str(error)) if settings.redis_url else _own_server(needed)]
    with store.redis:
        findings = [*_server(store.redis), *([warning("redis", exposure)] if exposure else [])]
        return [*findings, _workers(store)] if needed else findings


def check_forge_access(settings: Settings) -> list[CheckResult]:
    findings = [
        ok(check.name, check.detail) if check.ok else failed(check.name, check.detail, check.fix)
        for check in check_forges(settings)
    ]
    how = "`testwright setup github` or `testwright setup gitlab`"
    return findings or [skipped("forge", f"none is set up; to serve pull requests, run {how}")]


def _workers(store: Store) -> CheckResult:
    if count := len(review_workers(store)):
        return ok("workers", f"{count} running")
    fix = "Start `testwright serve` or `testwright worker`."
    return warning("workers", "none is running, so pull requests wait", fix)


def _own_server(needed: bool) -> CheckResult:
    if version := version_of(find_server()):
        return ok("redis", f"`serve` will start its own ({version})")
    fix = f"{install_hint('redis-server')} Or set REDIS_URL."
    if needed:
        return failed("redis", "not installed", fix)
    return warning("redis", "not installed; only `serve` and `worker` need it", fix)


def _server(redis: Redis) -> list[CheckResult]:
    try:
        info = redis.info()
    except RedisError:
        return [ok("redis", "answers, and keeps its settings to itself")]
    findings = [ok("redis", f"answers, version {info.get('redis_version')}")]
    if info.get("role") == "slave":
        fix = "Point REDIS_URL at the primary."
        findings = [failed("redis", "it is a replica, which takes no writes", fix)]
    if info.get("cluster_enabled"):
        fix = "Point REDIS_URL at a single server."
        findings = [failed("redis", "it is a cluster, where the queue's scripts cannot run", fix)]
    version = [int(part) for part in re.findall(r"\d+", str(info.get("redis_version", "")))]
    if version and version < [6, 2]:
        detail = f"version {info['redis_version']} is too old to put a job off"
        findings = [failed("redis", detail, "Upgrade it to 6.2 or later.")]
    if info.get("aof_enabled") == 0:
        detail = "it has no append-only file, so a restart loses queued events and proposals"
        findings.append(warning("redis", detail, "Set `appendonly yes` on the server."))
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        detail = "when full it drops keys, and with them jobs and proposals"
        findings.append(warning("redis", detail, "Set `maxmemory-policy noeviction`."))
    return findings
