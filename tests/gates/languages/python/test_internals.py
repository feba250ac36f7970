"""The probe's use of private APIs: in one file, on every pytest, and loud when it breaks."""

import ast
import re
import subprocess
import sys

import pytest

from gates.contract.options import ProjectOptions
from gates.contract.trials import Conditions, Session, Status, Trial, name_of
from gates.errors import SetupError
from gates.languages.python.install.interpreters import _installed
from gates.languages.python.runner import PROBE
from tests.packages import installed_package
from tests.repos import make_change, source
from tests.reviews import INCLUSIVE, SHOP
from tests.workspaces import exported

# These are documented, in spite of their underscores.
PUBLIC = {"_exit", "_make", "_fields", "_asdict", "_replace"}
PATH = "tests/test_new.py"
TESTS = """
    import datetime, os, pathlib, secrets, subprocess, sys
    import multiprocessing.resource_tracker
    import pytest
    from shop.shipping import cost

    @pytest.fixture(scope="class")
    def held():
        pathlib.Path("held").touch(exist_ok=False)
        yield
        pathlib.Path("held").unlink()

    class TestFirst:
        @pytest.mark.parametrize("total", [50, 50, 50])
        def test_free(self, held, total):
            assert cost(total) == 0

    class TestSecond:
        def test_after(self, held):
            assert cost(10) == 4

    def test_floods():
        os.write(1, b"x" * 2_000_000)
        os._exit(1)

    def test_draws():
        multiprocessing.resource_tracker.ensure_running()
        assert secrets.randbits(8) < 256

    def test_spawns():
        code = "from shop.shipping import cost; cost(1)"
        subprocess.run([sys.executable, "-c", code], check=True)

    def test_later():
        assert datetime.date.today().year > 2100
"""


def package_with(tmp_path, data_dir, files, **options):
    repo = make_change(tmp_path / "repo", SHOP | files, INCLUSIVE)
    return installed_package(exported(repo, tmp_path / "run"), data_dir, ProjectOptions(**options))


def test_no_other_file_of_the_probe_uses_a_private_name():
    uses = [
        f"{path.name}:{node.lineno}"
        for path in PROBE.rglob("*.py")
        if path.name != "testwright_internals.py"
        for node in ast.walk(ast.parse(path.read_bytes()))
        if is_private_attribute(node) or is_private_module(node)
    ]
    assert uses == []


def is_private_attribute(node):
    if not isinstance(node, ast.Attribute) or ast.unparse(node.value) in ("self", "cls"):
        return False
    return node.attr.startswith("_") and not node.attr.endswith("__") and node.attr not in PUBLIC


def is_private_module(node):
    kinds = (ast.Constant, ast.Import, ast.ImportFrom)
    return isinstance(node, kinds) and re.search(r"\b_pytest", ast.unparse(node))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "python"),
    [("7.0.1", ""), ("7.4.4", ""), ("8.4.2", ""), ("9.*", ""), ("8.*", "3.9"), ("9.*", "3.13")],
)
def test_the_probe_works_on_each_major_version_of_pytest(tmp_path, data_dir, version, python):
    if python and not any(_installed(f"python{python}")):
        pytest.skip(f"Python {python} is not installed")
    files = {"requirements-test.txt": f"pytest=={version}\n"}
    package = package_with(tmp_path, data_dir, files, python=python)
    (change,) = package.sources
    mutant = next(m for m in package.all_mutants if m.replacement == b">")
    in_classes = (f"{PATH}::TestFirst::test_free", f"{PATH}::TestSecond::test_after")
    session = Session(
        (PATH,),
        (Trial(apart=True, cover=True, observe=True), Trial(in_classes, mutant=mutant)),
        {PATH: source(TESTS).encode()},
        Conditions(days_ahead=40_000),
        watch={change.path: change.lines},
    )

    (report,) = package.toolchain.run([session])

    assert package.toolchain.versions["pytest"].startswith(version[:2])
    assert (report.problem, report.load_errors) == ("", {})
    cases = {name_of(case.id): case for case in report.trials[0].cases}
    assert cases.pop("test_floods").status is Status.ABORTED
    assert [case.status for case in cases.values()] == [Status.PASSED] * 7
    assert cases["TestFirst::test_free#0"].lines[change.path] == {2, 3}
    assert cases["test_spawns"].lines[change.path] >= {2, 4}
    assert (cases["test_draws"].random, cases["test_draws"].leaks) == (True, ())
    # The last passes only if the fixture of the cases that were skipped has been ended.
    statuses = [case.status for case in report.trials[1].cases]
    assert statuses == ["failed", "skipped", "skipped", "passed"]


@pytest.mark.slow
@pytest.mark.parametrize("option", ["-s", "--capture=sys", "--capture=tee-sys", "-pno:capture"])
def test_the_probe_works_however_output_is_captured(tmp_path, data_dir, option):
    toolchain = package_with(tmp_path, data_dir, {}, test_args=(option,)).toolchain
    (report,) = toolchain.run([Session(("tests/test_shipping.py",))])
    assert [case.status for case in report.trials[0].cases] == [Status.PASSED]


def test_a_pytest_without_a_private_name_stops_the_run_and_is_named(tmp_path, data_dir):
    conftest = "import _pytest.runner\n\ndel _pytest.runner.SetupState.teardown_exact\n"
    with pytest.raises(SetupError) as error:
        package_with(tmp_path, data_dir, {"conftest.py": conftest})
    said = f"{error.value} {error.value.output}"
    assert "needs `teardown_exact`, which this version of pytest lacks" in said


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a parent's death")
def test_a_fork_dies_with_the_probe():
    code = """
        import os, signal, time
        from testwright_processes import supervise

        def work(send):
            send({})
            time.sleep(30)
            print("outlived", flush=True)

        supervise(work, lambda _: os.kill(os.getpid(), signal.SIGKILL), 60)
    """
    done = subprocess.run(
        [sys.executable, "-B", "-c", source(code)], cwd=PROBE, capture_output=True
    )
    assert (done.returncode, done.stdout) == (-9, b"")
