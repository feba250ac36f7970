import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gates.repo.workspace import Workspace
from gates.sandbox.cache import Cache, Reach, evict
from tests.repos import make_change


@pytest.fixture
def cache(tmp_path):
    def make(repository="shop", scope="1"):
        workspace = Workspace(
            tmp_path, tmp_path, frozenset(), (), tmp_path / "repo", "main", repository, scope
        )
        return Cache(tmp_path / "cache", workspace)

    return make


def fill(folder):
    (folder / "file").write_bytes(os.urandom(100_000))


def test_an_entry_is_built_once_however_many_ask(cache):
    built = []

    def ask(_):
        folder = cache().entry("a", [b"key"], Reach.REPOSITORY, lambda f: built.append(fill(f)))
        return (folder / "file").read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(ask, range(8)))) == 1
    assert len(built) == 1


def test_a_failed_build_leaves_nothing(cache):
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache().entry("a", 1, Reach.EVERYONE, fail)
    assert [p.name for p in cache().entry("a", 1, Reach.EVERYONE, fill).iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("reach", "copies"), [(Reach.EVERYONE, 1), (Reach.REPOSITORY, 2), (Reach.PULL_REQUEST, 3)]
)
def test_an_entry_serves_only_its_reach(cache, reach, copies):
    askers = [cache("shop", "1"), cache("shop", "2"), cache("other", "1")]
    assert len({asker.entry("a", 1, reach, fill) for asker in askers}) == copies


def test_one_pull_requests_downloads_are_not_anothers(cache):
    with cache(scope="1").downloads("uv", Reach.PULL_REQUEST) as folder:
        fill(folder)
    for asker, reach in ((cache(scope="2"), Reach.PULL_REQUEST), (cache(), Reach.REPOSITORY)):
        with asker.downloads("uv", reach) as folder:
            assert list(folder.iterdir()) == []


def test_only_the_default_branchs_files_are_trusted(cache, tmp_path):
    make_change(tmp_path / "repo", {"list": b"a"}, {"list": b"b", "new": b""})
    assert cache().reach_of({"list": b"a", "absent": None}) == Reach.REPOSITORY
    assert cache().reach_of({"list": b"b"}) == Reach.PULL_REQUEST
    assert cache().reach_of({"list": b"a", "new": b""}) == Reach.PULL_REQUEST


def test_eviction_takes_the_longest_unused_and_spares_what_is_in_use(cache, tmp_path):
    running = cache()
    folders = [running.entry("a", 0, Reach.EVERYONE, fill)]
    folders += [cache().entry("a", key, Reach.EVERYONE, fill) for key in (1, 2, 3)]
    for age, folder in enumerate(folders):
        os.utime(folder.parent, (age, age))
    cache().entry("a", 1, Reach.EVERYONE, fill)
    (tmp_path / "cache/unrelated").touch()
    assert evict(tmp_path / "cache", 250_000) <= 250_000
    assert [folder.exists() for folder in folders] == [True, True, False, False]
    assert (tmp_path / "cache/unrelated").exists()


def test_an_entry_can_be_removed_with_nobody_waiting(cache, tmp_path):
    folder = cache().entry("a", 1, Reach.EVERYONE, fill)

    assert evict(tmp_path / "cache", 0, wait=False) == 0

    assert not folder.exists()
    until = time.monotonic() + 30
    while any(folder.parents[1].iterdir()) and time.monotonic() < until:
        time.sleep(0.02)
    assert not any(folder.parents[1].iterdir())


@pytest.mark.parametrize("record", [json.dumps({"bytes": 1, "built": 0}), "{torn"])
def test_old_and_damaged_entries_go_whatever_the_cap(cache, tmp_path, record):
    folder = cache().entry("a", 1, Reach.EVERYONE, fill)
    folder.with_name("record.json").write_text(record)
    evict(tmp_path / "cache", 10**9)
    assert not folder.exists()
