from pathlib import Path

import pytest

from tests.fakes.forges import FAKES
from tests.scenarios.world import open_world


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Shared, since a service takes seconds to start. Each scenario makes its own repository."""
    with open_world(tmp_path_factory.mktemp("world")) as opened:
        yield opened


@pytest.fixture(params=FAKES)
def forge(request, world):
    fake = world.forges[request.param]
    yield fake
    fake.clear_faults()
    fake.webhooks.drop()
    for hold in world.script.folder.glob("*.hold"):
        hold.unlink()
    world.settle()
    assert fake.quick_actions == fake.mentions == []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The forges take turns: a scenario that runs on both is slow on one of them."""
    scenarios = {}
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent) and hasattr(item, "callspec"):
            others = tuple(str(v) for v in item.callspec.params.values() if v not in list(FAKES))
            scenarios.setdefault((item.function, others), []).append(item)
    for turn, runs in enumerate(scenarios.values()):
        for item in runs:
            if item is not runs[turn % len(runs)]:
                item.add_marker(pytest.mark.slow)
