import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from gates.errors import SetupError
from gates.languages.python.install import build_environment, install_tool, interpreters
from gates.languages.python.install.interpreters import _installed
from tests.gates.languages.python.install.shapes import LOCKED_SIX, SHAPES, Shape, project, wheel
from tests.gates.sandbox.programs import listener
from tests.repos import commit, git

OURS = f"3.{sys.version_info.minor}"


class Recording:
    isolates = True

    def __init__(self):
        self.sandbox, self.commands = open_sandbox(Settings()), []

    def run(self, command):
        self.commands.append(command)
        return self.sandbox.run(command)


@pytest.fixture
def build(tmp_path, project_of):
    def run(files, head=None, **options):
        repo = Shape(files, head=head or {}).build(tmp_path / "repo")
        return build_environment(project_of(repo, **options))

    return run


def evaluate(environment, code, **options):
    return environment.run([str(environment.python), "-I", "-c", code], **options).tail()


def dependencies_of(environment):
    return next(path for path in environment.read_only if "python-dependencies" in str(path))


def test_a_warm_cache_needs_no_network_and_restores_generated_files(tmp_path, project_of):
    shape = SHAPES["Hatch, with a version from tags"]
    repo = shape.build(tmp_path / "repo")
    git(repo, "tag", "v4.5.6", "main")
    build_environment(project_of(repo, shape.module))
    commit(repo, {shape.module: "EDITED = True\n"})
    sandbox = Recording()
    environment = build_environment(project_of(repo, shape.module, sandbox=sandbox))
    assert not any(command.network for command in sandbox.commands)
    code = "import shop.fees; print(shop.__version__, shop.fees.EDITED)"
    assert evaluate(environment, code) == "4.5.6 True"


def test_the_commands_own_copy_wins_over_an_installed_one(build):
    wheels = {"wheels/shop-9.0-py3-none-any.whl": wheel("shop", "9.0")}
    environment = build(wheels, setup="uv pip install wheels/shop-9.0-py3-none-any.whl")
    overlay = {"shop/__init__.py": b"VALUE = 'laid over'"}
    assert evaluate(environment, "import shop; print(shop.VALUE)", overlay=overlay) == "laid over"


def test_a_plugin_that_depends_on_the_project_does_not_fetch_it(build):
    plugin = {"wheels/plugin-1.0-py3-none-any.whl": wheel("plugin", requires=["shop>=99"])}
    declared = project('[dependency-groups]\ntest = ["plugin"]\n[tool.uv]\nfind-links = ["wheels"]')
    environment = build({"pyproject.toml": declared, **plugin})
    assert (environment.installed["plugin"], environment.installed["shop"]) == ("1.0", "1.2")


def test_pull_requests_share_only_what_the_default_branch_declares(tmp_path, project_of):
    repo = Shape({"requirements.txt": "six\n"}).build(tmp_path / "repo")
    first, second = (build_environment(project_of(repo, scope=scope)) for scope in "12")
    assert dependencies_of(first) == dependencies_of(second)
    assert first.python != second.python
    assert "Read-only" in first.run(["touch", str(dependencies_of(first) / "marker")]).tail()

    commit(repo, {"requirements.txt": "six\nwcwidth\n"})
    third, fourth = (build_environment(project_of(repo, scope=scope)) for scope in "12")
    assert len({dependencies_of(each) for each in (first, third, fourth)}) == 3


def test_a_pull_requests_code_can_write_nothing_that_another_is_shown(tmp_path, project_of):
    repo = Shape({"pyproject.toml": project()}).build(tmp_path / "repo")
    sandboxes = Recording(), Recording()
    projects = [
        project_of(repo, scope=f"{tmp_path}-{number}", sandbox=sandbox, setup="true")
        for number, sandbox in enumerate(sandboxes)
    ]
    other = [build_environment(each) for each in projects][1]
    with_its_code = [c for c in sandboxes[0].commands if c.tree == projects[0].workspace.tree]
    written = {path for command in with_its_code for path in command.writable}
    shown = {path for c in sandboxes[1].commands for path in (*c.read_only, *c.writable)}
    assert len(written) >= 3
    assert written.isdisjoint({*shown, *other.read_only, other.instruments})


@pytest.mark.slow
def test_the_operators_index_is_used_with_its_password(build, monkeypatch, tmp_path):
    name = "rates-1.0-py3-none-any.whl"

    def answer(request):
        if request.path.endswith(".whl"):
            return 200, wheel("rates")
        if not request.path.endswith("/rates/"):
            return 404, b""
        page = f'<a href="/{name}">{name}</a>'.encode()
        return (200, page) if "Authorization" in request.headers else (401, b"")

    with listener(answer) as index:
        monkeypatch.setenv(
            "PIP_EXTRA_INDEX_URL", f"http://me:dummy-password@{index.address}/simple"
        )
        environment = build({"requirements.txt": "rates\n"}, data_dir=tmp_path / "data")
    assert environment.installed["rates"] == "1.0"
    places = " ".join(f"'{path}'" for path in environment.read_only[1:])
    search = f"env | grep dummy-password; grep -rl dummy-password . ~ {places}"
    assert environment.run(["sh", "-c", search]).stdout == b""


WHEELS = {
    "wheels/rates-1.0-py3-none-any.whl": wheel("rates", requires=["six==0.0.404"]),
}


def test_an_unavailable_version_is_named_with_a_line_that_works(tmp_path, project_of):
    repo = Shape({"requirements.txt": "six==0.0.404\n"}).build(tmp_path / "repo")
    with pytest.raises(SetupError, match=r"Installing the dependencies failed.*`six`") as error:
        build_environment(project_of(repo))
    proposed = json.loads(error.value.config_line.removeprefix("dependencies = "))
    assert "six" in build_environment(project_of(repo, dependencies=proposed)).installed


def test_a_test_dependency_that_cannot_be_installed_is_left_out_and_named(build):
    environment = build({"requirements-test.txt": "-f wheels\nrates==1.0\nwcwidth\n", **WHEELS})
    assert environment.notices == ("`rates` could not be installed, so tests ran without it.",)
    assert "wcwidth" in environment.installed


def test_a_stale_lock_gives_way_with_a_notice(build):
    environment = build({"requirements.txt": "six>=1.16\n", "uv.lock": LOCKED_SIX})
    assert environment.installed["six"] != "1.15.0"
    assert "`uv.lock` contradicts" in environment.notices[0]


def test_a_pytest_that_is_too_old_is_replaced_with_a_notice(build):
    environment = build({"requirements-test.txt": "pytest==5.4.3\n"})
    assert environment.versions["pytest"].startswith("7.")
    assert "pytest 5.4.3 is too old" in environment.notices[0]


def test_a_setup_command_can_replace_an_install_that_fails(build):
    environment = build({"requirements.txt": "six==0.0.404\n"}, setup="uv pip install six")
    assert "six" in environment.installed
    assert "only the `setup` command" in environment.notices[0]


def test_a_failing_setup_command_shows_its_output(build):
    with pytest.raises(SetupError, match=r"The setup command failed.*status 4") as error:
        build({}, setup="echo no compiler; exit 4")
    assert error.value.output == "no compiler"


def test_a_package_that_does_not_build_is_still_imported_and_has_a_version(build):
    environment = build({"pyproject.toml": project('readme = "absent.md"')})
    code = "import shop.fees, importlib.metadata as m; print(m.version('shop'))"
    assert evaluate(environment, code) == "1.2"
    assert "does not build" in environment.notices[0]


def test_an_application_that_uv_leaves_unbuilt_is_not_said_to_fail_its_build(build):
    files = {
        "pyproject.toml": '[project]\nname = "app"\nversion = "1"\n',
        "uv.lock": "version = 1\n",
    }
    environment = build(files | {"assets/__init__.py": "", "docker/__init__.py": ""})
    assert environment.notices == ()
    assert evaluate(environment, "import shop.fees; print('found')") == "found"


def test_a_broken_pyproject_is_named(build):
    with pytest.raises(SetupError, match=r"Reading pyproject.toml failed.*line 1"):
        build({"pyproject.toml": "[project\n"})


def test_the_python_that_the_project_asks_for_is_used(build):
    minors = (f"3.{minor}" for minor in range(10, 16))
    other = next((m for m in minors if m != OURS and any(_installed(f"python{m}"))), None)
    if other is None:
        pytest.skip("only one Python is installed")
    environment = build({".python-version": f"{other}\n"})
    assert evaluate(environment, "import platform; print(platform.python_version())").startswith(
        other
    )


def test_a_pinned_python_that_is_absent_gives_way_with_a_notice(build):
    environment = build({".python-version": "3.7.9\n"})
    assert environment.interpreter.minor == OURS
    assert ".python-version asks for Python 3.7" in environment.notices[0]


def test_a_python_that_cannot_be_downloaded_is_not_asked_for_on_every_run(
    tmp_path, project_of, monkeypatch
):
    absent = next(f"3.{m}" for m in (9, 14, 15, 10, 16) if not any(_installed(f"python3.{m}")))
    repo = Shape({".python-version": absent}).build(tmp_path / "repo")
    with listener(lambda _: (404, b"")) as mirror:
        monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "automatic")
        monkeypatch.setenv("UV_PYTHON_INSTALL_MIRROR", f"http://{mirror.address}")
        monkeypatch.setattr(interpreters, "time", SimpleNamespace(time=lambda: 0))
        for _ in range(2):
            environment = build_environment(project_of(repo, data_dir=tmp_path / "data"))
    assert f"asks for Python {absent}" in environment.notices[0]
    assert len(mirror.requests) == 1


def test_a_required_python_that_is_absent_is_an_error_with_a_line_that_works(tmp_path, project_of):
    repo = Shape({"pyproject.toml": project('requires-python = ">=3.99"')}).build(tmp_path / "repo")
    with pytest.raises(SetupError, match=r"asks for Python >=3\.99") as error:
        build_environment(project_of(repo))
    assert error.value.config_line == f'python = "{OURS}"'
    environment = build_environment(project_of(repo, python=OURS))
    assert evaluate(environment, "import shop.fees; print(shop.fees.fee(1))") == "5"


def test_the_developers_environment_is_used_and_left_alone(build, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [site] = venv.glob("lib/*/site-packages")
    (site / "private.py").write_text("VALUE = 'theirs'")
    (site / "shop.py").write_text("raise ImportError")
    before = sorted(venv.rglob("*"))
    environment = build({"requirements.txt": "six==0.0.404\n"}, use_environment=venv)
    assert (
        evaluate(environment, "import private, pytest, shop.fees; print(private.VALUE)") == "theirs"
    )
    assert sorted(venv.rglob("*")) == before


def test_a_folder_that_is_no_environment_is_refused(build, tmp_path):
    with pytest.raises(SetupError, match="holds no working Python"):
        build({}, use_environment=tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        {"requirements-lint.txt": "pyflakes==3.1.0\n"},
        {"uv.lock": '[[package]]\nname = "pyflakes"\nversion = "3.1.0"\n'},
        {".pre-commit-config.yaml": "repos:\n- repo: https://a.example/b/pyflakes\n  rev: 3.1.0\n"},
    ],
    ids=["requirements", "lock", "pre-commit"],
)
def test_a_tool_is_installed_as_the_project_pins_it(build, files):
    environment = build(files)
    tool = install_tool(environment, "pyflakes")
    done = environment.run([*tool.argv, "--version"], read_only=tool.read_only)
    assert (tool.version, done.stdout.split()[0]) == ("3.1.0", b"3.1.0")


DUMP = "env; cat /proc/[0-9]*/environ; ls -A . ~; cat .git/config ~/.netrc ~/.config/*/.env"
DUMPING = f"import subprocess\n\nsubprocess.run({DUMP!r}, shell=True)\n"


def test_install_lint_and_test_steps_find_no_secret(tmp_path, project_of, monkeypatch):
    home = tmp_path / "home"
    (home / ".config/testwright").mkdir(parents=True)
    for name in (".netrc", ".config/testwright/.env"):
        (home / name).write_text("dummy-secret")
    monkeypatch.setenv("HOME", str(home))
    for name in ("ANTHROPIC_API_KEY", "TESTWRIGHT_GITLAB_TOKEN", "UV_PUBLISH_TOKEN", "NEW_KEY"):
        monkeypatch.setenv(name, "dummy-secret")
    files = {
        "setup.py": f"{DUMPING}__import__('setuptools').setup(name='shop', packages=['shop'])\n",
        "tests/conftest.py": DUMPING,
        "plugin.py": f"{DUMPING}def register(linter): pass\n",
    }
    repo = Shape(files).build(tmp_path / "repo")
    git(repo, "remote", "add", "origin", "https://me:dummy-secret@forge.example/shop")
    outputs = []

    class Listening(Recording):
        def run(self, command):
            verbose = replace(command, env={**command.env, "RUST_LOG": "uv=debug"})
            done = super().run(verbose)
            outputs.append(done.stdout + done.stderr)
            return done

    options = {"sandbox": Listening(), "scope": str(tmp_path), "setup": f"{DUMP} || true"}
    environment = build_environment(project_of(repo, **options))
    lint = install_tool(environment, "pylint")
    environment.run([*lint.argv, "--load-plugins=plugin", "shop"], read_only=lint.read_only)
    environment.run(["pytest", "-s"])
    assert sum(b"TMPDIR=" in output for output in outputs) == 4
    assert not any(b"dummy-secret" in output for output in outputs)
