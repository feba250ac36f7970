import pytest

from gates.languages.python.project.files import Files
from gates.languages.python.style.lint_tools import tools_for
from gates.languages.python.style.whitespace import newline_for
from tests.workspaces import workspace_of

PATH = "tests/test_shop.py"
HOOKS = "repos:\n- repo: local\n  hooks:\n"


@pytest.mark.parametrize(
    ("files", "tools"),
    [
        ({}, []),
        ({"pyproject.toml": "[tool.ruff"}, []),
        ({"pyproject.toml": 'dev = ["black", "mypy >= 1", "flake8"]'}, []),
        ({"pyproject.toml": "[tool.ruff]\n[tool.black]"}, ["ruff check", "black"]),
        ({"ruff.toml": "[format]"}, ["ruff check", "ruff format"]),
        ({"ruff.toml": 'extend-exclude = ["tests"]'}, []),
        ({"pyproject.toml": "[tool.black]\nextend-exclude = '^/tests/'"}, []),
        ({"setup.cfg": "[isort]\n[flake8]\n[mypy]"}, ["isort", "flake8", "mypy"]),
        ({".flake8": "[flake8]\nexclude =\n  docs,\n  tests"}, []),
        ({"mypy.ini": "[mypy]\nfiles = src"}, []),
        ({"mypy.ini": "[mypy]\nfiles = src, tests"}, ["mypy"]),
        ({"mypy.ini": "[mypy]\npackages = shop"}, []),
        ({"mypy.ini": "[mypy]\nexclude = ^tests/"}, []),
        ({"pyrightconfig.json": '{"include": ["src", "tests/typing"]}'}, []),
        ({"pyrightconfig.json": "{}"}, ["pyright"]),
        (
            {
                "mypy.ini": "[mypy]",
                "tox.ini": "[testenv]\ndeps =\n mypy\ncommands = mypy {posargs:src}",
            },
            [],
        ),
        (
            {"tox.ini": "[testenv]\ncommands =\n  flake8 src tests\n  python -m black --check ."},
            ["black", "flake8"],
        ),
        ({"ruff.toml": "", "Makefile": "lint:\n\tuv run --group dev ruff check shop/"}, []),
        ({"noxfile.py": 'session.install("mypy")\nsession.run("flake8", "tests")'}, ["flake8"]),
        (
            {".github/workflows/ci.yml": "  - run: ruff format --check\n  - run: pip install mypy"},
            ["ruff format"],
        ),
        ({".github/workflows/ci.yml": "  - name: mypy\n    run: flake8 . --exit-zero"}, []),
        ({"Makefile": "types:\n\tmypy tests || echo later", "mypy.ini": "[mypy]"}, []),
        ({".github/workflows/ci.yml": "needs:\n  - mypy\n  - flake8\n"}, []),
        (
            {".pre-commit-config.yaml": HOOKS + "  - id: ruff\n  - id: black"},
            ["ruff check", "black"],
        ),
        ({".pre-commit-config.yaml": HOOKS + "  - {id: mypy, files: ^src/}"}, []),
        ({".pre-commit-config.yaml": "exclude: ^tests/\n" + HOOKS + "  - id: black"}, []),
        ({".pre-commit-config.yaml": HOOKS + "  - {id: black, exclude: '(.*.*)*x$'}"}, ["black"]),
    ],
)
def test_a_tool_applies_only_where_the_project_points_it(tmp_path, files, tools):
    found = tools_for(Files(workspace_of(tmp_path, files)), PATH)
    assert [tool.name for tool in found] == tools


def test_rules_on_the_command_line_are_kept_and_other_options_are_not(tmp_path):
    files = {"tox.ini": "[testenv]\ncommands = flake8 --ignore E1,E2 --output-file=x --count ."}
    [tool] = tools_for(Files(workspace_of(tmp_path, files)), PATH)
    assert tool.options == ("--ignore=E1,E2",)


@pytest.mark.parametrize(
    ("files", "newline"),
    [
        ({}, "\n"),
        ({"tests/test_a.py": b"a\r\n"}, "\r\n"),
        ({".editorconfig": "[*.{py,pyi}]\nend_of_line = CRLF"}, "\r\n"),
        ({".editorconfig": "[*.bat]\nend_of_line = crlf"}, "\n"),
        ({".editorconfig": "[*]\nend_of_line = crlf", "tests/.editorconfig": "root = true"}, "\n"),
        ({".editorconfig": "[*]\nend_of_line = crlf", ".gitattributes": "*.py eol=crlf"}, "\n"),
        ({".editorconfig": "[*]\nend_of_line = crlf", ".gitattributes": "* -text"}, "\r\n"),
    ],
)
def test_a_new_file_gets_the_line_endings_that_git_should_store(tmp_path, files, newline):
    assert newline_for(Files(workspace_of(tmp_path, files)), PATH) == newline
