import threading
import time

from bot.jobs.progress import Progress
from bot.values.recorder import Recorder
from gates.sandbox.threads import command_threads
from tests.fakes.forges import wait_for


def test_the_check_catches_up_with_a_step_that_began_soon_after_the_last():
    titles = []
    progress = Progress(lambda status: titles.append(status.title))
    recorder = Recorder(progress.note)

    with recorder.step("fetch"):
        pass
    with recorder.step("generate"):
        with recorder.step("judge"):
            assert titles == ["Running: fetch"]
        with progress.updating(seconds=0.01):
            wait_for(lambda: len(titles) > 1)

    assert titles == ["Running: fetch", "Running: generate"]


def test_steps_side_by_side_keep_their_own_events_and_count_each_second_once():
    titles, began, may_end = [], threading.Event(), threading.Event()
    progress = Progress(lambda status: titles.append(status.title))
    recorder, started = Recorder(progress.note), time.monotonic()

    def compare():
        with recorder.step("compare"):
            began.set()
            may_end.wait()
            recorder.event("beside")

    with command_threads(1) as beside:
        comparing = beside.submit(compare)
        began.wait()
        with recorder.step("generate", mostly_waits=True):
            time.sleep(0.05)
            may_end.set()
            comparing.result()
            recorder.event("after")
            with progress.updating(seconds=0.01):
                wait_for(lambda: len(titles) > 1)

    steps = {event["event"]: event["step"] for event in recorder.events}
    assert (steps["beside"], steps["after"]) == ("compare", "generate")
    assert titles == ["Running: compare", "Running: generate"]
    assert recorder.seconds["compare"] >= 0.05
    assert sum(recorder.seconds.values()) <= time.monotonic() - started + 0.002
