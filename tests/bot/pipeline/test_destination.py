from bot.pipeline.destination import most_alike
from gates.values import TestFile

TTL = TestFile(path="test_ttl.py", content=b"def test_a(): cache = TTLCache(); cache.expire()")
LRU = TestFile(path="test_lru.py", content=b"def test_b(): cache = LRUCache(); cache.popitem()")


def home_of(code, homes=(TTL, LRU)):
    return most_alike(TestFile(path="test_new.py", content=code), homes)


def test_a_test_goes_to_the_file_that_uses_the_same_names():
    assert home_of(b"def test_c(): assert LRUCache().popitem()") == LRU


def test_the_first_file_wins_unless_another_is_clearly_closer():
    assert home_of(b"def test_c(): assert cache") == TTL
    assert home_of(b"") == TTL


def test_a_file_that_calls_the_changed_function_wins_over_one_with_more_names_in_common():
    test = TestFile(path="test_new.py", content=b"def test_c(): TTLCache().expire().popitem()")
    assert most_alike(test, (TTL, LRU)) == TTL
    assert most_alike(test, (TTL, LRU), changed=["popitem"]) == LRU


def test_without_files_there_is_no_home():
    assert home_of(b"def test_c(): ...", homes=()) is None
