"""An RQ worker, which forks a fresh process for each job."""

import signal
import socket
from pathlib import Path
from typing import Any

from redis.client import Pipeline
from rq import Queue, Worker, worker_registration
from rq.job import Job
from rq.serializers import JSONSerializer

from bot.jobs.context import Services
from bot.jobs.disk import free_bytes
from bot.jobs.perform import perform
from bot.queue.dispatch import open_queue
from bot.queue.supervisor import die_with_parent
from bot.store.ledger import Lease


def work(services: Services, queue_names: tuple[str, ...]) -> None:
    """Takes from the first queue that has a job, until SIGTERM."""

    class LeasedJob(Job):
        def _execute(self) -> None:
            # Never the function that the job names: what Redis holds is data, not code to run.
            perform(services, Lease(self.kwargs["task"], self.id))

    queues = [open_queue(services.store, name) for name in queue_names]
    worker = _Worker(
        queues,
        connection=services.store.redis,
        job_class=LeasedJob,
        serializer=JSONSerializer,
        maintenance_interval=60,
        worker_ttl=60,
    )
    worker.data_dir = services.settings.data_dir
    worker.work(logging_level="WARNING")


class _Worker(Worker):
    # The default grows to a minute, which a restarted Redis would spend waiting for its workers.
    max_connection_wait_time = 2.0
    data_dir: Path

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        """Joins the registry each time, since a Redis that lost its data has forgotten us."""
        super().heartbeat(timeout, pipeline)
        worker_registration.register(self, pipeline)
        redis = self.connection if pipeline is None else pipeline
        host, free = socket.gethostname(), free_bytes(self.data_dir)
        redis.hset(self.key, mapping={"hostname": host, "free_bytes": free})

    def main_work_horse(self, job: Job, queue: Queue) -> Any:
        die_with_parent(self.pid or 0)
        super().main_work_horse(job, queue)

    def setup_work_horse_signals(self) -> None:
        # Handled, not ignored: an ignored signal would stay ignored in the programs that we start.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)

    def subscribe(self) -> None:
        """Takes no remote commands, and so needs no thread in a process that forks."""
