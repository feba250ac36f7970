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
