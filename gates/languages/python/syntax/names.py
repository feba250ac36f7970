"""What statements import, define and use, and which of them pytest calls."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gates.languages.python.syntax.source import Definition, Function

ImportNode = ast.Import | ast.ImportFrom

_CALLED_BY_THE_RUNNER = re.compile(
    r"(async)?(set_?up|tear_?down)(_?(module|class|method|function|testdata))?"
    r"|pytest_\w+|pytestmark|load_tests|__\w+__",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Imported:
    """`from module import name as alias`, or without a name, `import module as alias`."""

    module: str
    name: str = ""
    alias: str = ""

    @property
    def binds(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def spelling(self) -> str:
        """How code refers to it."""
        return self.alias or self.name or self.module

    @property
    def target(self) -> str:
        joint = "." if self.name and not self.module.endswith(".") else ""
        return f"{self.module}{joint}{self.name}"

    @property
    def clause(self) -> str:
        return (self.name or self.module) + (f" as {self.alias}" if self.alias else "")

    @property
    def line(self) -> str:
        return f"from {self.module} import {self.clause}" if self.name else f"import {self.clause}"

    def binds_the_same(self, other: "Imported") -> bool:
        if self.binds != other.binds:
            return False
        if not (self.name or self.alias or other.name or other.alias):
            return True
        shorter, longer = sorted((self.module, other.module), key=len)
        is_reexport = self.name and self.name == other.name and longer.startswith(f"{shorter}.")
        return self.target == other.target or bool(is_reexport)


def imported_by(node: ast.AST) -> Iterator[Imported]:
    """By a statement, or by those at the top level of a module."""
    if isinstance(node, ast.Module):
        yield from (item for statement in node.body for item in imported_by(statement))
    elif isinstance(node, ast.Import):
        yield from (Imported(alias.name, alias=alias.asname or "") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        yield from (Imported(module, alias.name, alias.asname or "") for alias in node.names)


@dataclass(frozen=True)
class Naming:
    """pytest's `python_classes` and `python_functions`: each a prefix or a glob."""

    classes: Sequence[str] = ("Test",)
    functions: Sequence[str] = ("test",)

    def is_test(self, node: ast.AST) -> bool:
        return (
            isinstance(node, Function)
            and _matches(node.name, (*self.functions, "test"))
            and not fixture_name(node)
        )

    def holds_tests(self, node: ast.AST) -> bool:
        return isinstance(node, ast.ClassDef) and any(map(self.is_or_holds_test, node.body))

    def is_or_holds_test(self, node: ast.AST) -> bool:
        return self.is_test(node) or self.holds_tests(node)

    def is_collected(self, node: ast.AST) -> bool:
        return isinstance(node, ast.ClassDef) and (
            _matches(node.name, self.classes) or is_test_case(node)
        )

    def tests(self, body: Sequence[ast.stmt], prefix: str = "") -> Iterator[tuple[str, Function]]:
        for node in body:
            if isinstance(node, ast.ClassDef):
                yield from self.tests(node.body, f"{prefix}{node.name}::")
            elif isinstance(node, Function) and self.is_test(node):
                yield prefix + node.name, node


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name.startswith(pattern) or fnmatchcase(name, pattern) for pattern in patterns)


def base_names(node: ast.ClassDef) -> set[str]:
    return {ast.unparse(base).rpartition(".")[2] for base in node.bases} - {"object"}


def is_test_case(node: ast.ClassDef) -> bool:
    return any(name.endswith("TestCase") for name in base_names(node))


def _fixture_options(node: ast.AST) -> dict[str | None, ast.expr] | None:
    for decorator in node.decorator_list if isinstance(node, Function) else ():
        call = decorator if isinstance(decorator, ast.Call) else None
        if ast.unparse(call.func if call else decorator).endswith("fixture"):
            return {option.arg: option.value for option in call.keywords} if call else {}
    return None


def fixture_name(node: ast.AST) -> str:
    options = _fixture_options(node)
    if options is None or not isinstance(node, Function):
        return ""
    name = options.get("name")
    return str(name.value) if isinstance(name, ast.Constant) else node.name


def is_autouse(node: ast.stmt) -> bool:
    autouse = (_fixture_options(node) or {}).get("autouse")
    return autouse is not None and ast.unparse(autouse) != "False"


def acts_unasked(node: ast.stmt) -> bool:
    """The runner applies it to every test around it, though no test names it."""
    return is_autouse(node) or any(_CALLED_BY_THE_RUNNER.fullmatch(name) for name in bound(node))


def bound_by_alias(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def bound(node: ast.AST) -> set[str]:
    """The names that it defines in the scope where it stands."""
    if isinstance(node, Definition):
        return {node.name, fixture_name(node)} - {""}
    if isinstance(node, ast.alias):
        return {bound_by_alias(node)}
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Load) else {node.id}
    if isinstance(node, ast.comprehension | ast.Lambda):
        return set()
    return set().union(*map(bound, ast.iter_child_nodes(node)))


def used(node: ast.AST) -> set[str]:
    """The outer names that it may need. A parameter counts, since it may name a fixture."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    if isinstance(node, Function):
        inside = set().union(*map(used, node.body))
        shared = {
            name for part in ast.walk(node) if isinstance(part, ast.Global) for name in part.names
        }
        own = set().union(*map(bound, node.body))
        by_name = strings(node) if "getfixturevalue" in attributes(node) else set()
        return used_when_defined(node) | (inside - own) | shared | by_name | parameters(node)
    names = set().union(*map(used, ast.iter_child_nodes(node)))
    if isinstance(node, ast.Call) and "fixture" in ast.unparse(node.func):
        names |= {text for text in strings(node) if text.isidentifier()}
    return names


def used_when_defined(node: ast.stmt) -> set[str]:
    generics = getattr(node, "type_params", ())
    if isinstance(node, Function):
        parts = [*node.decorator_list, *generics, node.args, *filter(None, [node.returns])]
        quoted = [argument.annotation for argument in node.args.args if argument.annotation]
        words = {word for part in quoted for s in strings(part) for word in re.findall(r"\w+", s)}
        return words.union(*map(used, parts))
    if isinstance(node, ast.ClassDef):
        outside = map(used, [*node.decorator_list, *generics, *node.bases, *node.keywords])
        return set().union(*outside, *map(used_when_defined, node.body))
    return used(node)


def parameters(node: Function) -> set[str]:
    return {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}


def strings(node: ast.AST) -> set[str]:
    return {
        part.value
        for part in ast.walk(node)
        if isinstance(part, ast.Constant) and isinstance(part.value, str)
    }


def attributes(node: ast.AST) -> set[str]:
    return {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}


def acts_on(node: ast.stmt) -> set[str]:
    """The objects that it alters, as in `CASES.append(1)`, `Box.size = 2` or `@app.route`."""
    if isinstance(node, Definition):
        subjects = node.decorator_list
    elif isinstance(node, ast.Assign):
        subjects = [target for target in node.targets if not isinstance(target, ast.Name)]
    elif isinstance(node, ast.Expr):
        subjects = [node.value]
    else:
        return set()
    return {name for subject in subjects if (name := _owner(subject))}


def _owner(node: ast.expr) -> str:
    if isinstance(node, ast.Call):
        return _owner(node.func)
    if isinstance(node, ast.Attribute | ast.Subscript):
        return node.value.id if isinstance(node.value, ast.Name) else _owner(node.value)
    return ""


def words(name: str) -> list[str]:
    """`parseHTTPDate` and `parse_http_date` both give parse, http, date."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def unused_name(wanted: str, taken: set[str]) -> str:
    joint = "" if wanted[:1].isupper() and not wanted.isupper() else "_"
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}{joint}{number}"
    return name
