"""Which existing tests are run for a change, and which of them it is said to be about."""

from dataclasses import replace

import pytest

from gates.baseline.code_map import TestMap as CodeMap
from gates.baseline.measure import measure_baseline
from gates.baseline.package import Limits
from gates.baseline.related import guided
from gates.contract.trials import Trial
from gates.deadline import Deadline
from tests.fakes.toolchain import case
from tests.packages import change_in, scripted_package
from tests.repos import make_change
from tests.workspaces import exported

VIEWS = "shop/views.py"
CODE = "LIMIT = 1\n\ndef quote():\n    return 5\n\ndef login():\n    return 6\n"
QUOTE, LOGIN, OTHER = (f"tests/test_{name}.py" for name in ("fees", "accounts", "other"))
BASE = {VIEWS: CODE} | dict.fromkeys((QUOTE, LOGIN, OTHER), "def test_it(): assert get('/')\n")
NEW_FEE = {VIEWS: CODE.replace("5", "7")}
LINES = {QUOTE: {VIEWS: {4}}, LOGIN: {VIEWS: {7}}, OTHER: {}}


def through_a_url(turn, **fields):
    return case(lines=LINES[turn.test.partition("::")[0]], **fields)


def package_for(folder, head=NEW_FEE, base=BASE, script=through_a_url, **fields):
    workspace = exported(make_change(folder / "repo", base, head), folder / "run")
    return scripted_package(workspace, *change_in(workspace), script, **fields)


@pytest.fixture
def code_map(tmp_path):
    """Measured where the head is what the other repositories have as their default branch."""
    package = package_for(tmp_path / "main", head={VIEWS: CODE}, base=BASE | NEW_FEE)
    return CodeMap().measured(
        package.syntax, package.workspace, package.toolchain, list(LINES), Trial(cover=True)
    )


def files_run(package, code_map):
    return set(measure_baseline(package, test_map=code_map).test_files)


def test_only_the_files_that_run_a_changed_function_are_run(tmp_path, code_map):
    assert files_run(package_for(tmp_path), code_map) == {QUOTE}


def test_a_test_file_that_the_change_edits_is_run_too(tmp_path, code_map):
    package = package_for(tmp_path, NEW_FEE | {OTHER: "def test_new(): assert get('/fee')\n"})

    assert files_run(package, code_map) == {QUOTE, OTHER}


def test_a_plain_new_function_and_its_import_concern_only_their_file(tmp_path, code_map):
    code = f"{CODE}\nimport os\n\ndef new():\n    return os.sep\n"

    assert files_run(package_for(tmp_path, {VIEWS: code}), code_map) == {QUOTE, LOGIN}


@pytest.mark.parametrize(
    "code",
    [
        CODE.replace("1", "2"),
        f"{CODE}\n@on_save\ndef new():\n    return 1\n",
        f"{CODE}\nclass Fee(Model):\n    def save(self):\n        return 1\n",
    ],
)
def test_any_test_may_reach_code_that_the_map_cannot_know(tmp_path, code_map, code):
    assert files_run(package_for(tmp_path, {VIEWS: code}), code_map) == set(LINES)


def test_any_test_may_notice_a_function_that_runs_as_the_tests_load(tmp_path, code_map):
    package = package_for(tmp_path, import_lines={VIEWS: {4}})

    assert files_run(package, code_map) == set(LINES)


@pytest.mark.parametrize(
    ("edits", "old", "is_run"),
    [
        ((), CODE, False),
        ((OTHER,), CODE, False),
        ((LOGIN,), CODE, True),
        (("tests/conftest.py",), CODE, True),
        ((), CODE.replace("5", "4"), True),
    ],
    ids=["as mapped", "unrelated test", "imported test", "fixture", "another base"],
)
def test_a_file_that_was_seen_to_pass_on_the_same_code_is_not_run_on_the_base(
    tmp_path, edits, old, is_run
):
    files = BASE | {QUOTE: f"import test_accounts\n{BASE[QUOTE]}"}
    main = package_for(tmp_path / "main", head={VIEWS: CODE}, base=files | NEW_FEE)
    known = CodeMap().measured(
        main.syntax, main.workspace, main.toolchain, list(LINES), Trial(cover=True)
    )
    package = replace(
        package_for(tmp_path, base=files), test_edits=edits, base={VIEWS: old.encode()}
    )

    measure_baseline(package, test_map=known)

    assert any(turn.session.on_base for turn in package.toolchain.turns) is is_run


def test_only_what_ran_edited_code_is_measured_again(tmp_path, code_map):
    package = package_for(tmp_path, base=BASE | {VIEWS: CODE.replace("6", "8")})

    assert code_map.out_of_date(package.syntax, package.workspace, list(LINES)) == [LOGIN]


def test_a_map_is_read_as_written_and_a_damaged_one_is_empty(tmp_path, code_map):
    (folder := tmp_path / "map").mkdir()
    code_map.write(folder)
    assert CodeMap.read(folder) == code_map

    next(folder.iterdir()).write_text("{")
    assert CodeMap.read(folder) == CodeMap()


def test_files_for_which_there_was_no_time_could_not_tell(tmp_path):
    package = package_for(tmp_path, script=lambda t: through_a_url(t, seconds=200))

    baseline = measure_baseline(replace(package, limits=Limits(Deadline.after(600))))

    assert baseline.incomplete
    assert baseline.cuts[0].startswith("Could not tell what 3 of the test files catch")


def test_new_tests_go_to_the_file_that_runs_the_changed_function(tmp_path):
    package = package_for(tmp_path)

    assert guided(package, measure_baseline(package)).writer.nearest_tests(VIEWS) == [QUOTE]
