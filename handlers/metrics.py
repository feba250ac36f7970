"""`/metrics`. Every figure is read from Redis, so any web process speaks for all the workers."""

from collections.abc import Collection, Iterator, Mapping

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from bot.queue.dispatch import longest_waits, queue_depths, review_workers
from bot.store import Store
from bot.store.usage import STEP_BUCKETS

_WHERE = ["repository", "id"]


class StoredMetrics(Collector):
    def __init__(self, store: Store, forges: Collection[str]) -> None:
        self._store, self._forges = store, forges

    def collect(self) -> Iterator[Metric]:
        yield from self._repositories()
        yield from self._whole_service()
        yield from self._health()

    def _repositories(self) -> Iterator[Metric]:
        runs = CounterMetricFamily("testwright_runs", "Runs.", labels=[*_WHERE, "outcome"])
        tests = CounterMetricFamily("testwright_tests", "Tests.", labels=[*_WHERE, "fate"])
        findings = CounterMetricFamily("testwright_findings", "Findings.", labels=[*_WHERE, "fate"])
        spent = CounterMetricFamily("testwright_spent_dollars", "Model spending.", labels=_WHERE)
        today = GaugeMetricFamily(
            "testwright_repository_spent_today_dollars", "Spending this UTC day.", labels=_WHERE
        )
        spending = self._store.spending
        for usage in self._store.usage.repositories():
            where = [usage.name, usage.key]
            for outcome, count in usage.runs.items():
                runs.add_metric([*where, outcome], count)
            tests.add_metric([*where, "offered"], usage.offered)
            tests.add_metric([*where, "approved"], usage.approved)
            tests.add_metric([*where, "rejected"], usage.rejected)
            tests.add_metric([*where, "updated"], usage.updated)
            for fate, count in usage.findings.items():
                findings.add_metric([*where, fate], count)
            spent.add_metric(where, usage.dollars)
            today.add_metric(where, spending.spent(spending.repository_cap(usage.key)))
        yield from (runs, tests, findings, spent, today)

    def _whole_service(self) -> Iterator[Metric]:
        spending = self._store.spending
        today = spending.spent(spending.daily_cap())
        yield GaugeMetricFamily("testwright_spent_today_dollars", "Spending this UTC day.", today)
        caps = GaugeMetricFamily("testwright_cap_dollars", "Spending caps.", labels=["per"])
        for per, dollars in spending.limits().items():
            caps.add_metric([per], dollars)
        waiting = GaugeMetricFamily("testwright_queue_depth", "Jobs waiting.", labels=["queue"])
        running = GaugeMetricFamily("testwright_jobs_running", "Jobs under way.", labels=["queue"])
        for queue, (depth, active) in queue_depths(self._store).items():
            waiting.add_metric([queue], depth)
            running.add_metric([queue], active)
        steps = HistogramMetricFamily("testwright_step_seconds", "Step times.", labels=["step"])
        limits = [floatToGoString(limit) for limit in STEP_BUCKETS]  # type: ignore[no-untyped-call]
        for step, times in self._store.usage.steps().items():
            steps.add_metric([step], list(zip(limits, times.counts, strict=True)), times.seconds)
        yield from (caps, waiting, running, steps)

    def _health(self) -> Iterator[Metric]:
        store, workers = self._store, review_workers(self._store)
        yield GaugeMetricFamily("testwright_workers", "Review workers.", len(workers))
        abandoned = store.ended.count("abandoned")
        yield GaugeMetricFamily("testwright_abandoned_jobs", "Jobs given up unreported.", abandoned)
        waits = longest_waits(store)
        yield _gauge("oldest_waiting_seconds", "The longest wait for a worker.", "queue", waits)
        free = {one.host: one.free_bytes for one in workers if one.free_bytes is not None}
        yield _gauge("free_disk_bytes", "Free space in the workers' data folder.", "host", free)
        swept = {forge: store.last_seen.swept(forge) for forge in self._forges}
        yield _gauge("last_sweep_timestamp_seconds", "The last good sweep.", "forge", swept)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"testwright_{name}", meaning, labels=[label])
    for which, value in values.items():
        gauge.add_metric([which], value)
    return gauge
