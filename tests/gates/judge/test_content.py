from tests.reviews import SHOP, gate, gates_by_test

# Each new function only hands on a result, so no planted bug gives a wrong one of the same type.
TYPES = """
from dataclasses import dataclass


class Key(tuple):
    pass


class Money:
    def __init__(self, cents):
        self.cents = cents

    def __eq__(self, other):
        return self.cents == other.cents


@dataclass
class Answer:
    is_free: bool
"""
MAKERS = """
from shop.types import Answer, Key, Money


def key(parts):
    return Key(parts)


def money(cents):
    return Money(cents)


def answer(is_free):
    return Answer(is_free)


def labels(parts):
    return map(str, parts)
"""
TESTS = """
from shop.makers import answer, key, labels, money
from shop.types import Money


def test_subclass():
    assert key([1, 2]) == (1, 2)


def test_own_equality():
    assert money(5) == Money(5)


def test_flag_in_a_dataclass():
    assert answer(True).is_free


def test_iterator():
    assert list(labels([1])) == ["1"]


def test_compared_with_itself():
    first, second = money(5), money(5)
    assert first == second


def test_only_has_an_attribute():
    assert "cents" in dir(money(5))
"""


def test_a_check_of_a_value_counts_whatever_its_type(tmp_path, data_dir):
    base, head = SHOP | {"shop/types.py": TYPES}, {"shop/makers.py": MAKERS}

    result = gate(tmp_path, data_dir, {"test_makers.py": TESTS}, base=base, head=head)

    assert gates_by_test(result) == {
        "test_subclass": None,
        "test_own_equality": None,
        "test_flag_in_a_dataclass": None,
        "test_iterator": None,
        "test_compared_with_itself": "proves",
        "test_only_has_an_attribute": "content",
    }
