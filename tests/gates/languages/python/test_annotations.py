import pytest

from gates.languages.python.language import PYTHON
from tests.workspaces import changed

IMPORTS = "from dataclasses import dataclass\nfrom typing import TypedDict\nfrom lib import *\n"


def is_behaviour(code, before, after, path="shop/a.py"):
    file = changed(path, IMPORTS + code % before, IMPORTS + code % after)
    return bool(PYTHON.syntax.changed_statements(file))


@pytest.mark.parametrize(
    ("code", "before", "after"),
    [
        ("class A(BaseModel):\n    n: Annotated[int, Field(%s)]\n", "ge=1", "ge=1, le=28"),
        ("class A(BaseModel):\n    n: %s = 1\n", "int", "int | None"),
        ("class A(BaseModel): ...\nclass B(A):\n    n: int\n%s", "", "    m: str\n"),
        ("@app.get('/')\ndef page(n: %s):\n    return n\n", "str", "int"),
        ("def page(n: Annotated[int, Query(le=%s)]):\n    return n\n", "5", "6"),
    ],
)
def test_an_annotation_that_a_framework_is_handed_is_behaviour(code, before, after):
    assert is_behaviour(code, before, after)


@pytest.mark.parametrize(
    ("code", "before", "after"),
    [
        ("@dataclass\nclass A:\n    n: %s\n", "int", "float"),
        ("class A(TypedDict): ...\nclass B(A):\n    n: %s\n", "int", "float"),
        ("class A(View):\n    n%s = 1\n", "", ": int"),
        ("class A(View):\n    @property\n    def n(self) -> %s:\n        return 1\n", "int", "A"),
        ("@app.get('/')\ndef page(n%s):\n    return n\n", "", ": Request"),
    ],
)
def test_other_annotations_are_only_types(code, before, after):
    assert not is_behaviour(code, before, after)


def test_a_limit_in_an_annotation_gets_a_planted_bug():
    code = "class A(BaseModel):\n    n: Annotated[int, Field(le=%s)]\n"
    mutants = PYTHON.syntax.mutants(changed("a.py", code % 9, code % 28))

    assert ("28", "29") in {(mutant.before, mutant.after) for mutant in mutants}


def test_in_a_migration_only_functions_count():
    path = "shop/migrations/0002_cents.py"

    assert is_behaviour("def forwards(order):\n    order.total *= %s\n", 10, 100, path)
    assert not is_behaviour("class Migration:\n    operations = [%s]\n", "", "AddField()", path)
