import pytest

from bot.pipeline.sandbox import cache_folder, open_sandbox
from bot.settings import Settings
from gates.contract.language import Project
from gates.contract.options import ProjectOptions
from gates.languages.python.install import build_environment
from gates.languages.python.style import Style
from gates.values import TestFile
from tests.repos import commit, git, source
from tests.workspaces import workspace_of

PATH = "tests/test_shop.py"
STRICT = '[format]\nquote-style = "double"\n[lint]\nselect = ["E", "F", "I", "B", "PT"]\n'
UNTIDY = b"import os\nfrom shop import cost\ndef test_cost( ):\n    assert cost('a')==1\n"
TIDY = b'from shop import cost\n\n\ndef test_cost():\n    assert cost("a") == 1\n'


@pytest.fixture
def style_for(tmp_path, data_dir):
    def build(files):
        files = {"shop.py": "def cost(name: str) -> int:\n    return 1\n", **files}
        git(tmp_path, "init", "-qb", "main")
        commit(tmp_path, {name: text for name, text in files.items() if name != "added.py"})
        settings = Settings(data_dir=data_dir)
        workspace = workspace_of(tmp_path, files)
        sandbox, cache = open_sandbox(settings), cache_folder(settings)
        return Style(build_environment(Project(workspace, (), ProjectOptions(), sandbox, cache)))

    return build


def file(content, path=PATH):
    return TestFile(path=path, content=content)


def complaints(style, content, path=PATH):
    problems = style.lint([file(content, path)])
    assert not style.notices
    return sorted((problem.tool, problem.line) for problem in problems)


def test_a_strict_crlf_repository_gets_a_file_that_passes_its_checks(style_for):
    style = style_for({"ruff.toml": STRICT, "tests/test_other.py": b"A = 1\r\n"})
    [formatted] = style.format([file(UNTIDY)])
    assert formatted.content == TIDY.replace(b"\n", b"\r\n")
    assert complaints(style, formatted.content) == []
    assert complaints(style, UNTIDY) == [("format", 1), ("format", 3), ("ruff", 1)]


def test_without_a_formatter_new_code_gets_blacks_style_and_no_complaint(style_for):
    style = style_for({})
    paths = ["tests/test_a.py", "tests/my größe/test_b.py"]
    for formatted in style.format([file(UNTIDY, path) for path in paths]):
        assert formatted.content == b"import os\n" + TIDY
    assert complaints(style, UNTIDY) == []


def test_old_lines_are_neither_formatted_nor_blamed(style_for):
    old = b"import os\r\n\nclass TestOld:\n    def test_old(self): assert ( 1==True )\n"
    style = style_for({"ruff.toml": STRICT, PATH: old})
    [formatted] = style.format([file(old + b"\n    def test_new(self): assert f( 'a' )\n")])
    assert formatted.content == old + b'\n    def test_new(self):\n        assert f("a")\n'
    [problem] = style.lint([formatted])
    assert (problem.tool, problem.line) == ("ruff", 7)
    assert "F821" in problem.message


def test_a_rule_that_the_file_breaks_already_rejects_nothing(style_for):
    old = b"def test_old():\n    assert str() == None\n"
    style = style_for({"ruff.toml": 'lint.select = ["E711", "F821"]', PATH: old})
    new = old + b"\n\ndef test_new():\n    assert int() == None\n    assert absent\n"
    assert complaints(style, new) == [("ruff", 7)]


def test_a_file_keeps_its_quotes_its_byte_order_mark_and_its_open_end(style_for):
    head, tail = b"\xef\xbb\xbfA = 'a'\n\n\n", b"def test_old():\n    assert 'b' + 'c'"
    style = style_for({PATH: head + tail})
    [formatted] = style.format([file(head + b'def test_new():\n    assert f( "a" )\n\n\n' + tail)])
    assert formatted.content == head + b"def test_new():\n    assert f('a')\n\n\n" + tail


def test_a_file_of_the_change_itself_is_set_against_the_base(style_for):
    style = style_for({"ruff.toml": "", "added.py": "import os\n"})
    assert complaints(style, b"import os\n", "added.py") == [("ruff", 1)]


def test_black_isort_flake8_and_mypy_run_as_configured(style_for):
    style = style_for(
        {
            "pyproject.toml": "[tool.black]\nskip-string-normalization = true\n[tool.isort]\n",
            "setup.cfg": "[flake8]\n[mypy]\ncheck_untyped_defs = true\n",
        }
    )
    draft = b"from shop import cost\nimport os\ndef test_cost( ):\n    assert cost(1)=='a'\n"
    [formatted] = style.format([file(draft)])
    assert formatted.content.decode() == source("""
        import os

        from shop import cost


        def test_cost():
            assert cost(1) == 'a'
    """)
    assert complaints(style, formatted.content) == [("flake8", 1), ("mypy", 7)]


def test_flake8_gets_the_plugins_that_the_project_declares(style_for):
    project = """
        [dependency-groups]
        lint = ["flake8", "flake8-pyproject; python_version >= '3.8'"]
        [tool.flake8]
        ignore = ["E501"]
    """
    style = style_for({"pyproject.toml": project, "Makefile": "lint:\n\tflake8\n"})

    assert complaints(style, b"import os\nA = '%s'\n" % (b"a" * 99)) == [("flake8", 1)]


def test_a_tool_that_cannot_run_is_a_notice_and_costs_no_test(style_for):
    style = style_for({"ruff.toml": "no-such-setting = 1\n"})
    assert style.lint([file(TIDY)]) == []
    assert "`ruff` could not run" in style.notices[0]


@pytest.mark.parametrize("old", [TIDY, UNTIDY])
def test_no_blank_line_is_added_under_an_existing_docstring(style_for, old):
    old = b'"""Tests."""\n' + old
    added = old + b"\n\ndef test_other():\n    assert cost is not None\n"
    assert style_for({PATH: old}).format([file(added)]) == [file(added)]


def test_newer_syntax_is_formatted_and_a_file_that_does_not_parse_is_an_error(style_for):
    old = b'def test_old( ):\n    assert f"{a["k"]}"\n\n\n'
    style = style_for({PATH: old})
    [formatted] = style.format([file(old + b'def test_new[T]( ):\n    assert f"{b["k"]}"==1\n')])
    assert formatted.content.startswith(old + b"def test_new[T]():\n")
    assert formatted.content.endswith(b'" == 1\n')
    for step in (style.format, style.lint):
        with pytest.raises(ValueError, match=f"{PATH} does not parse"):
            step([file(b"def test_a(:\n")])


def test_an_added_import_is_sorted_though_the_old_code_below_is_untidy(style_for):
    body = b"\n\ndef test_old( ):\n    assert os and sys\n"
    new = b"\n\ndef test_new():\n    assert re\n"
    style = style_for({"ruff.toml": STRICT, PATH: b"import os\nimport sys\n" + body})
    [formatted] = style.format([file(b"import os\nimport sys\nimport re\n" + body + new)])
    assert formatted.content == b"import os\nimport re\nimport sys\n" + body + new
