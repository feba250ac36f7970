import time

import pytest

from bot.store.continuity import Continuity
from bot.store.keys import DAY, key


@pytest.mark.parametrize("is_restarted", [False, True])
def test_after_a_loss_sweeps_reach_back_to_shortly_before_it(store, tmp_path, is_restarted):
    installed = time.time() - 10 * DAY
    store.redis.set(key("began"), installed)
    continuity = Continuity(store, tmp_path)
    continuity.check()
    last_seen = time.time()
    Continuity(store, tmp_path).check()
    assert store.last_seen.began() == installed

    store.redis.flushall()
    (Continuity(store, tmp_path) if is_restarted else continuity).check()

    assert last_seen - 3600 < store.last_seen.began() < last_seen - 60
