"""Processor time and Redis bytes for one review, and from them the size of a deployment.

Run it on a machine that is doing nothing else.

python -m benchmarks.review_cost CASE [--reviews 3] [--generator ...] [--model-url URL]
"""

import math
import os
import statistics
from collections import Counter
from pathlib import Path

from benchmarks.whole_loop import case_parser, open_change, serving_case
from bot.store.keys import PREFIX

PULLS_A_DAY, RUNS_A_PULL, PEAK = 10_000, 3, 3


def processor_seconds():
    """The whole machine's, less the stand-in's: a sandbox's time is not added to its parent's."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def redis_bytes(service):
    """Those kept as long as a run, and those kept as long as a pull request."""
    redis, used = service.store.redis, Counter()
    for name in redis.scan_iter(f"{PREFIX}*"):
        kind = name.decode().removeprefix(PREFIX).partition(":")[0]
        owner = "run" if kind in ("run", "reply", "seen", "counted") else "pull"
        used[owner] += redis.memory_usage(name) or 0
    return used


def main():
    parser = case_parser(__doc__)
    parser.add_argument("--reviews", type=int, default=3)
    options = parser.parse_args()
    with serving_case(options, "github") as (service, repo, _):
        service.wait_idle()
        empty, seconds = redis_bytes(service), []
        for number in range(1 + options.reviews):
            repo.move(f"change-{number}", repo.head("change"))
            before = processor_seconds()
            open_change(service, repo, f"change-{number}")
            seconds.append(processor_seconds() - before)
            if number == 0:
                used = redis_bytes(service) - empty
        settings, outcomes = service.settings, service.store.usage.repositories()[0].runs
    warm, runs = statistics.median(seconds[1:]), PULLS_A_DAY * RUNS_A_PULL
    stored = runs * used["run"] * settings.run_retention_days
    stored += PULLS_A_DAY * used["pull"] * settings.retention_days
    print("Outcomes:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    print(f"Processor seconds: {seconds[0]:.1f} for the first review, then {warm:.1f} (median)")
    print(f"Redis bytes: {used['run']} a run, {used['pull']} a pull request")
    print(f"{PULLS_A_DAY} pull requests a day, {RUNS_A_PULL} runs each, at a peak of {PEAK} times:")
    print(f"  {math.ceil(runs * warm * PEAK / 86_400)} cores, {stored / 1e9:.1f} GB in Redis")


if __name__ == "__main__":
    main()
