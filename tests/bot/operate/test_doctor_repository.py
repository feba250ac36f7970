import pytest

from bot.operate.doctor.repository import findings_of
from bot.pipeline import SetupCheck
from bot.values.results import RunResult
from gates.baseline.scope import sample_packages
from gates.baseline.suite_check import SuiteCheck
from gates.errors import SetupError
from tests.reviews import resources_for
from tests.workspaces import workspace_of


def suite(passed, failed, unfinished=0):
    return SuiteCheck("pytest", passed, failed, unfinished, "", ())


@pytest.mark.parametrize(
    ("found", "statuses"),
    [
        ([suite(9, 1)], ["ok"]),
        ([suite(9, 0, unfinished=1)], ["warning"]),
        ([suite(0, 0)], ["warning"]),
        ([suite(4, 5)], ["failed"]),
        ([SetupError("Installing", "no compiler"), suite(9, 0)], ["failed", "ok"]),
    ],
)
def test_a_package_is_ok_only_if_its_whole_suite_ran_and_mostly_passed(tmp_path, found, statuses):
    resources = resources_for(tmp_path)
    result = RunResult(run_id=resources.recorder.run_id, outcome="nothing_to_test", reason="")
    packages = {f"package {n}": each for n, each in enumerate(found)}
    check = SetupCheck(result, packages, dict.fromkeys(packages, "."), workspace=None)

    assert [finding.status for finding in findings_of(check, resources)] == statuses


def test_packages_that_are_skipped_or_have_no_tests_are_not_checked(tmp_path):
    files = {"api/requirements.txt": "", "api/app.py": "", "api/test_app.py": ""}
    for folder in ("demo", "web"):
        files |= {f"{folder}/package.json": '{"name": "a"}', f"{folder}/a.ts": ""}
    workspace = workspace_of(tmp_path, files | {"web/a.test.ts": ""})

    sampled = sample_packages(workspace, lambda path: path.startswith("web/"))

    assert [package.folder for package in sampled] == ["api"]
