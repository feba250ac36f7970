import pytest

from bot.jobs.committed import named_in
from tests.bot.report.results import offered


@pytest.mark.parametrize(
    ("name", "line", "is_there"),
    [
        ("test_free", "def test_free():", True),
        ("test_free", "def test_free_2():", False),
        ("TestCost::test_free[a::b]", "    def test_free(self, kind):", True),
        ("TestCost::test_free", "class TestCost:", False),
        ("cost::isn't free below 50(#2)", r"it('isn\'t free below 50', () => {", True),
        ("cost::is free from 50", "it('is free from 500', () => {", False),
    ],
)
def test_a_committed_test_is_known_by_its_own_name(name, line, is_there):
    test = offered(1, name=name)
    assert named_in([test], {test.file: line.encode()}.get) == (test,) * is_there
