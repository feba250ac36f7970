"""Putting the service's processes together: Redis, the web server and the workers."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import structlog
from redis import RedisError

from bot.forges.registry import open_hosts
from bot.generate.registry import resolve
from bot.jobs.context import Pipeline, Services
from bot.jobs.disk import clear_leftovers
from bot.jobs.worker import work
from bot.pipeline import prove_again, prove_updates_again, review
from bot.pipeline.sandbox import open_sandbox
from bot.queue.dispatch import Dispatcher
from bot.queue.supervisor import Child, Supervisor
from bot.queue.tasks import APPROVALS, COMMANDS, REVIEWS, SWEEPS, UPKEEP
from bot.runs.logs import RelayedOutput, configure_logging
from bot.settings import Settings
from bot.store import Store, StoreError, connect
from bot.store.connection import check_private, open_redis
from bot.store.continuity import Continuity
from bot.store.server import private_server
from gates.errors import UsageError
from gates.values import Frozen
from handlers.gunicorn_server import free_address, run_gunicorn
from handlers.web import create_app
from handlers.webhooks.registry import open_receivers

_PIPELINE = Pipeline(review, prove_again, prove_updates_again)
# Long enough for a job to sit out a restart of Redis.
_PATIENCE_SECONDS = 60

log = structlog.get_logger("service")


@dataclass(frozen=True)
class Workers:
    count: int
    keep_state: bool = False
    pipeline: Pipeline = _PIPELINE


def serve(settings: Settings, host: str, port: int, workers: Workers) -> None:
    receivers, address = open_receivers(settings), free_address(host, port)

    def web() -> None:
        store = Store(open_redis(settings, patience=0), settings)
        run_gunicorn(create_app(settings, store, receivers), address)

    supervisor = Supervisor()
    children = [Child("web", web), *_prepare(settings, workers)]
    redis_output = RelayedOutput("redis")
    with _redis(settings, supervisor, redis_output) as own_redis:
        log.info("serving", url=f"http://{address}", forges=list(receivers), workers=workers.count)
        _supervise(settings, supervisor, children, own_redis, redis_output.relay)


def run_workers(settings: Settings, workers: Workers) -> None:
    children = _prepare(settings, workers)
    connect(settings)
    log.info("working", workers=workers.count)
    _supervise(settings, Supervisor(), children, [])


def _prepare(settings: Settings, workers: Workers) -> list[Child]:
    """Refuses bad settings now, and not on the first pull request."""
    warning = check_private(settings)
    configure_logging(settings)
    if warning:
        log.warning(warning)
    if not workers.count:
        return []
    if not open_hosts(settings):
        raise UsageError("No forge is set up. Run `testwright setup github` or `… setup gitlab`.")
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot create {settings.data_dir}: {error.strerror}. "
            "Set TESTWRIGHT_DATA_DIR to a folder that you can write."
        ) from None
    open_sandbox(settings)
    clear_leftovers(settings)
    _load_before_forking(settings)

    def worker(*queues: str) -> None:
        store = Store(open_redis(settings, _PATIENCE_SECONDS), settings)
        hosts = open_hosts(settings)
        work(Services(settings, store, hosts, workers.pipeline, workers.keep_state), queues)

    # Reactions and approvals have processes of their own, so they never wait behind generation.
    return [
        Child("commands", partial(worker, COMMANDS, UPKEEP, SWEEPS)),
        Child("approvals", partial(worker, APPROVALS, COMMANDS, UPKEEP)),
        *(
            Child(f"reviews-{n + 1}", partial(worker, APPROVALS, REVIEWS))
            for n in range(workers.count)
        ),
    ]


def _load_before_forking(settings: Settings) -> None:
    """What is loaded here is shared by every job, instead of being loaded again by each."""
    if resolve("auto", settings) == "claude":
        import_module("anthropic")
    models = Frozen.__subclasses__()
    for model in models:
        model.model_rebuild()
        models += model.__subclasses__()
    gc.freeze()


@contextmanager
def _redis(
    settings: Settings, supervisor: Supervisor, output: RelayedOutput
) -> Iterator[list[Child]]:
    if settings.redis_url:
        yield []
        return
    with private_server(settings) as command:
        server = Child("redis", partial(output.become, command))
        server.keep_alive()
        try:
            _wait_for(server, settings)
            yield [server]
        finally:
            supervisor.stop([server], _PATIENCE_SECONDS, can_hurry=False)
            output.relay()


def _wait_for(server: Child, settings: Settings) -> None:
    while server.is_alive:
        with suppress(StoreError):
            connect(settings, patience=0.25)
            return
    raise StoreError(
        f"The private Redis did not start, for the reason logged above. Its data is in "
        f"{settings.data_dir / 'redis'}; `redis-check-aof --fix` mends a damaged file there."
    )


def _supervise(
    settings: Settings,
    supervisor: Supervisor,
    children: list[Child],
    own_redis: list[Child],
    *chores: Callable[[], None],
) -> None:
    try:
        supervisor.run([*own_redis, *children], _dispatching(settings), *chores)
        log.info("draining", seconds=settings.drain_seconds)
    finally:
        supervisor.stop(children, settings.drain_seconds)


def _dispatching(settings: Settings) -> Callable[[], None]:
    store = Store(open_redis(settings, patience=0), settings)
    dispatcher = Dispatcher(settings, store, open_hosts(settings))
    continuity = Continuity(store, settings.data_dir)
    is_up: bool | None = None

    def tick() -> None:
        nonlocal is_up
        try:
            continuity.check()
            dispatcher.tick()
        except RedisError as error:
            if is_up is not False:
                log.error("redis_unavailable", cause=str(error))
            is_up = False
        else:
            if is_up is False:
                log.info("redis_is_back")
            is_up = True

    return tick
