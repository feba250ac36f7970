from bot.jobs.progress import Progress
from bot.values.recorder import Recorder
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
