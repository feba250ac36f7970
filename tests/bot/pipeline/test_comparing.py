"""A few of the labelled edits. `benchmarks/weakening.py` runs them all."""

import pytest

from benchmarks.weakening import compare, judged_right
from benchmarks.weakening_cases import CASES, JS_TESTS, NODE, PY_IMPORT, PY_TESTS, PYTHON, Case
from bot import pipeline
from bot.settings import Settings
from tests.reviews import request_for, resources_for


def compared(case, tmp_path, data_dir):
    return compare(request_for(case.build(tmp_path / "repo")), Settings(data_dir=data_dir))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["py-deselect", "py-remove-with-code", "js-move"])
def test_a_labelled_edit_is_judged_right(name, tmp_path, data_dir):
    result = compared(CASES[name], tmp_path, data_dir)

    assert judged_right(name, result), (result.reason, result.warnings)


@pytest.mark.slow
def test_a_review_of_tests_alone_names_the_bug_that_goes_unnoticed(tmp_path, data_dir):
    repo = CASES["py-delete"].build(tmp_path / "repo")

    result = pipeline.review(request_for(repo), resources_for(data_dir))

    (warning,) = result.warnings
    assert (result.outcome, warning.kind) == ("nothing_to_test", "weakens_test")
    assert (warning.path, warning.line) == ("transit/fares.py", 7)
    assert warning.text.startswith(
        "`test_fares` no longer notices `age < 6` → `age <= 6`, and no other test does."
    )


@pytest.mark.slow
def test_a_skipped_test_that_the_change_breaks_is_reported_on_the_changed_line(tmp_path, data_dir):
    (warning,) = compared(CASES["py-break-and-skip"], tmp_path, data_dir).warnings

    assert warning.text.startswith("`test_fares` as it was fails with this edit")
    assert warning.line == 7


@pytest.mark.slow
def test_added_tests_that_check_nothing_real_get_a_line_each(tmp_path, data_dir):
    added = """\
from unittest.mock import patch

from tests.checks import same
from transit import fares


def test_runs():
    fares.fare(7)


def test_mocked():
    with patch("transit.fares.fare", return_value=9):
        assert fares.fare(7) == 9


def test_through_a_helper():
    same(fares.fare(7), 3)
"""
    result = compared(Case(PYTHON, {"tests/test_new.py": added}), tmp_path, data_dir)

    assert [(w.kind, w.line, w.text) for w in result.warnings] == [
        ("notice", 7, "`test_runs`, which this change adds, asserts nothing about the code."),
        ("notice", 11, "`test_mocked`, which this change adds, asserts only on its own mocks."),
    ]


@pytest.mark.slow
def test_a_javascript_test_of_its_own_mock_gets_a_line(tmp_path, data_dir):
    added = (
        "\ntest('mocked', (t) => {\n  const f = t.mock.fn(() => 9)\n  assert.equal(f(7), 9)\n})\n"
    )

    result = compared(Case(NODE, {JS_TESTS: NODE[JS_TESTS] + added}), tmp_path, data_dir)

    assert [w.text for w in result.warnings] == [
        "`mocked`, which this change adds, asserts only on its own mocks."
    ]


ADDED_IN_PYTHON = """

@pytest.fixture
def child():
    if True:
        return 4


class TestChildren:
    def test_free(self, child):
        assert fare(child) == 0
"""
ADDED_IN_JAVASCRIPT = """
describe('children', () => {
  const child = 4
  test('free', () => {
    assert.strictEqual(fare(child), 0)
  })
})
"""


@pytest.mark.parametrize(
    "case",
    [
        Case(
            PYTHON,
            {
                PY_TESTS: PYTHON[PY_TESTS].replace(PY_IMPORT, f"{PY_IMPORT}, label")
                + ADDED_IN_PYTHON
            },
        ),
        Case(
            PYTHON,
            {"tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef age():\n    return 4\n"},
        ),
        Case(PYTHON, {"pyproject.toml": [('"1"', '"2"')]}),
        Case(PYTHON, {PY_TESTS: [("def test_adult", "# Most riders.\ndef test_adult")]}),
        Case(NODE, {JS_TESTS: NODE[JS_TESTS] + ADDED_IN_JAVASCRIPT}),
        Case(NODE, {"test/more.test.js": NODE[JS_TESTS]}),
    ],
)
def test_nothing_is_installed_or_run_for_a_change_that_puts_no_test_in_doubt(
    case, tmp_path, data_dir
):
    result = compared(case, tmp_path, data_dir)

    assert (result.outcome, result.warnings, set(result.seconds)) == (
        "nothing_to_test",
        (),
        {"change"},
    )


def test_with_no_time_left_it_says_that_it_could_not_tell(tmp_path, data_dir):
    repo = CASES["js-delete"].build(tmp_path / "repo")

    result = compare(request_for(repo), Settings(data_dir=data_dir), seconds=0)

    assert result.partial
    assert [w.text.partition(":")[0] for w in result.warnings] == [
        "Could not tell whether this change weakens the tests"
    ]
