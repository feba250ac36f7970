import pytest

from gates.languages.python.install import package_of, poetry
from gates.languages.python.install.locks import locked_versions
from gates.languages.python.install.plan import make_plan, manifests_for
from gates.languages.python.project.files import Files
from gates.languages.python.project.own_command import OwnCommand
from gates.sandbox.command import TREE
from tests.gates.languages.python.install.shapes import Shape, project


@pytest.fixture
def repository(tmp_path, project_of):
    return lambda files: project_of(Shape(files).build(tmp_path / "repo"), sandbox="unused")


@pytest.fixture
def plan(repository):
    def make(files):
        found = repository(files)
        reader = Files(found.workspace)
        return make_plan(found, reader, manifests_for(reader, "."), "3.12", OwnCommand())

    return make


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0", ">=0.0,<0.1"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("1.2.*", "==1.2.*"),
        ("*", ""),
        (">= 1.2, < 2", ">=1.2,<2"),
        ("~2.7 || ^3.9", ">=3.9,<4"),
    ],
)
def test_poetrys_constraints_become_standard(constraint, expected):
    assert poetry.specifier(constraint) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"pyproject.toml": project('optional-dependencies = {Tests = ["shop[a]"], a = ["b"]}')},
            ["b"],
        ),
        (
            {"pyproject.toml": '[dependency-groups]\ntest = [{include-group = "a"}]\na = ["b"]'},
            ["b"],
        ),
        (
            {"pyproject.toml": '[dependency-groups]\ntest = ["pytest"]\ndev = ["b"]\ndocs = ["c"]'},
            ["pytest"],
        ),
        ({"requirements-dev.txt": "b \\\n --hash=sha256:00\nSphinx\nmypy\n"}, ["b"]),
        ({"requirements-dev.txt": "https://example.com/b.whl\n"}, ["https://example.com/b.whl"]),
        ({"tests/requirements.txt": "-r requirements.txt\nb\n"}, ["b"]),
        ({"setup.cfg": "[options.extras_require]\ntesting =\n  b>=1 # why\n"}, ["b>=1"]),
        ({"setup.py": "B = ['b']\nsetup(tests_require=B + ['c'])"}, ["b", "c"]),
        (
            {"noxfile.py": "def tests(s):\n  s.install('-r', 'x.txt', 'c')", "x.txt": "b"},
            ["b", "c"],
        ),
        (
            {"tox.ini": "[testenv]\ndeps =\n py{311,312}: b\n !py312: c\n {[x]y}\n[x]\ny = d\n"},
            ["b", "d"],
        ),
        ({"tox.toml": '[env_run_base]\ndeps = ["-r{tox_root}/x.txt"]', "x.txt": "b"}, ["b"]),
        ({"pyproject.toml": "project = 5\ndependency-groups = {test = 1}\ntool.poetry = []"}, []),
    ],
)
def test_test_dependencies_are_found_where_projects_keep_them(plan, files, expected):
    assert plan(files).tests == expected


def test_only_well_known_or_declared_imports_are_installed(plan):
    found = plan(
        {
            "pyproject.toml": project('optional-dependencies.fast = ["orjson>=3", "ujson"]'),
            "tests/test_more.py": "import yaml\nimport orjson\nimport strangers\nimport mock\n",
            "tests/mock.py": "",
        }
    )
    assert (found.tests, found.guessed) == (["orjson>=3"], ["pyyaml"])


def test_a_librarys_requirements_file_brings_only_the_tools_that_tests_import(plan):
    files = {"requirements.txt": "twine\nipython\nsh\n", "tests/test_magic.py": "import IPython\n"}
    found = plan({"pyproject.toml": project(), **files})
    assert (found.runtime, found.tests) == ([], ["sh", "ipython"])


def test_tox_gives_its_variables_and_the_options_that_change_a_verdict(plan):
    tox = """
        [testenv]
        setenv =
            DATA = {toxinidir}/data
            OUT = {envtmpdir}
        commands = coverage run -m pytest -v -W error --ds=site.settings --junitxml=a {posargs}
    """
    found = plan({"tox.ini": tox})
    assert found.env == {"DATA": f"{TREE}/data"}
    assert found.pytest_args == ["-W", "error", "--ds=site.settings"]


def test_a_package_stays_tied_to_its_index(plan):
    uv = """
        dependencies = ["rates"]
        [tool.uv]
        sources.rates = { index = "ours" }
        index = [{ name = "ours", url = "https://wheels.example/simple", explicit = true }]
    """
    found = plan({"pyproject.toml": project(uv)}).found
    assert (found.index_of, found.indexes["ours"]["explicit"]) == ({"rates": "ours"}, True)


def test_a_lock_gives_each_python_its_own_version(repository):
    lock = """
        package = [
            { name = "a", version = "1", resolution-markers = ["python_version < '3.10'"] },
            { name = "a", version = "2", resolution-markers = ["python_version >= '3.10'"] },
            { name = "shop", version = "1", source = { editable = "." } },
        ]
    """
    assert locked_versions(Files(repository({"uv.lock": lock}).workspace), "uv.lock") == [
        "a==1; python_version < '3.10'",
        "a==2; python_version >= '3.10'",
    ]


def test_a_file_belongs_to_the_nearest_project_with_tests(repository):
    files = {f"{name}/pyproject.toml": project(name=name) for name in ("tested", "untested")}
    files |= {"tested/tests/test_a.py": "", "shop/setup.py": "def setup(): pass"}
    workspace = repository(files).workspace
    paths = ("tested/src/a.py", "untested/src/a.py", "shop/fees.py")
    assert [package_of(workspace, path) for path in paths] == ["tested", ".", "."]


@pytest.mark.parametrize(
    ("manage", "expected"),
    [("", "shop.settings.test"), ("environ['DJANGO_SETTINGS_MODULE'] = 'shop.own'", "shop.own")],
)
def test_settings_for_tests_serve_a_manage_py_that_names_none(plan, manage, expected):
    files = {"manage.py": manage, "a/test_settings.py": "def test_a(): ..."}
    assert plan(files | {"shop/settings/test.py": ""}).env["DJANGO_SETTINGS_MODULE"] == expected
