"""Calls for code that no test calls, made from signatures and from how arguments are used."""

import ast
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gates.languages.python.explore.calls import Call, ModuleScope
from gates.languages.python.explore.focus import ChangedFunction
from gates.languages.python.explore.nodes import (
    functions,
    is_private,
    last_name,
    parameters,
    reads,
    snippet,
)
from gates.languages.python.explore.stripping import spread
from gates.languages.python.syntax.source import Function

_CALLS = 12
_NUMBERS, _TEXTS, _LISTS = ["2", "10"], ["'hello world'", "'a'"], ["[3, 1, 2]", "['a', 'b']"]
_SAMPLES = {
    "int": _NUMBERS,
    "float": ["2.5", "10.0"],
    "str": _TEXTS,
    "bytes": ["b'abc'"],
    "bool": ["True", "False"],
    "Decimal": ["Decimal('2.50')", "Decimal('10')"],
    "date": ["date(2024, 1, 31)", "date(2024, 3, 1)"],
    "datetime": ["datetime(2024, 1, 31, 12, 30)"],
    "timedelta": ["timedelta(seconds=90)", "timedelta(days=2)"],
}
_SAMPLE_IMPORTS = "from datetime import date, datetime, timedelta\nfrom decimal import Decimal"
_SEQUENCES = ("list", "sequence", "iterable", "collection")
_TAKE_SEQUENCES = ("len", "sum", "sorted", "enumerate", "zip", "list", "set", "reversed")
_MADE_UP = 2  # the oddness of a made-up call, so that one that a person wrote is preferred


def from_signatures(
    changed: Sequence[ChangedFunction], module: ast.Module, imports: Sequence[ast.stmt]
) -> list[Call]:
    """Calls of one module's changed functions, and of the public ones that use those."""
    scope = ModuleScope([*snippet(_SAMPLE_IMPORTS).body, *imports])
    defined = functions(module)
    return [
        replace(Call.of(body, scope), oddness=_MADE_UP)
        for name in _entry_points(changed, defined)
        for body in itertools.islice(_bodies(name, defined, module), _CALLS)
    ]


def on_objects(method: ChangedFunction, holders: Sequence[tuple[Call, str]]) -> list[Call]:
    """Calls of a method on objects that existing tests have already made and filled."""
    starts = {seed.body.removesuffix(seed.observed) + name: seed for seed, name in holders}
    return [
        replace(starts[start].with_body(f"{start}.{use}"), oddness=1)
        for start in spread(list(starts)[: 3 * _CALLS], _CALLS)
        for use in _uses(method.node)[:3]
    ]


def is_evident(function: ChangedFunction) -> bool:
    """A plain function that can be called without guessing at any argument."""
    required = [arg for arg, default in parameters(function.node) if default is None]
    is_typed = all(arg.annotation and _of_type(arg.annotation) for arg in required)
    return "." not in function.name and is_typed


def evident_values(arg: ast.arg, default: ast.expr | None, function: Function) -> list[str]:
    """Literals that suit the parameter, going by its annotation, its default and its use."""
    compared = _compared_with(arg.arg, function)
    annotated = _of_type(arg.annotation) if arg.annotation else []
    like_default = _SAMPLES.get(type(getattr(default, "value", None)).__name__, [])
    values = [*compared, *(annotated or like_default or _by_use(arg.arg, function))]
    return [v for v in dict.fromkeys(values) if default is None or v != ast.unparse(default)]


def _entry_points(changed: Sequence[ChangedFunction], defined: dict[str, Function]) -> list[str]:
    names = [function.name for function in changed]
    for name in names:
        if is_private(hidden := name.rpartition(".")[2]):
            names += [
                caller
                for caller, node in defined.items()
                if caller not in names and hidden in map(last_name, ast.walk(node))
            ]
    return [name for name in names if not any(map(is_private, name.split(".")))][:20]


def _bodies(name: str, defined: dict[str, Function], module: ast.Module) -> Iterator[str]:
    function = defined[name]
    owner, _, method = name.rpartition(".")
    marks = set(map(last_name, function.decorator_list))
    if method == "__init__":
        yield from (f"{owner}({arguments})" for arguments in _argument_lists(function))
    elif not owner or marks & {"staticmethod", "classmethod"}:
        yield from (f"{owner}.{use}".lstrip(".") for use in _uses(function))
    else:
        constructor = defined.get(f"{owner}.__init__") or _field_signature(owner, module)
        made = list(itertools.islice(_argument_lists(constructor), 2))
        yield from (f"{owner}({given}).{use}" for use in _uses(function) for given in made)


def _uses(function: Function) -> list[str]:
    if isinstance(function, ast.AsyncFunctionDef) or function.name.startswith("_"):
        return []
    if {"property", "cached_property"}.intersection(map(last_name, function.decorator_list)):
        return [function.name]
    return [f"{function.name}({arguments})" for arguments in _argument_lists(function)]


def _field_signature(owner: str, module: ast.Module) -> Function:
    """The constructor that a dataclass of this name would have."""
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    body = [statement for node in classes if node.name == owner for statement in node.body]
    required = [node for node in body if isinstance(node, ast.AnnAssign) and not node.value]
    stub = snippet(f"def init({', '.join(map(ast.unparse, required))}): pass")
    return functions(stub)["init"]


def _argument_lists(function: Function) -> Iterator[str]:
    named = {arg.arg for arg in function.args.kwonlyargs}
    columns, options = [], []
    for arg, default in parameters(function):
        values = evident_values(arg, default, function)
        if default is None:
            prefix = f"{arg.arg}=" if arg.arg in named else ""
            columns.append([prefix + value for value in values or [_NUMBERS[0], _TEXTS[0]]])
        else:
            options += [f"{arg.arg}={value}" for value in values[:2]]
    if function.args.vararg:
        columns.append(["1, 2"])
    turns = range(max(map(len, columns), default=1))
    # Shifted by column, so that two arguments of one type differ and can't be swapped unnoticed.
    rows = [[c[(turn + index) % len(c)] for index, c in enumerate(columns)] for turn in turns]
    alike = [[column[turn % len(column)] for column in columns] for turn in turns]
    listed = [*rows[:3], *([*rows[0], option] for option in options), *alike, *rows[3:]]
    yield from dict.fromkeys(", ".join(row) for row in listed)


def _of_type(annotation: ast.expr) -> list[str]:
    name = last_name(annotation)
    inner = getattr(annotation, "slice", None)
    members = list(inner.elts) if isinstance(inner, ast.Tuple) else [inner] if inner else []
    if isinstance(annotation, ast.BinOp):
        name, members = "Union", [annotation.left, annotation.right]
    if name == "Literal":
        return list(map(ast.unparse, members))
    if name in ("Union", "Optional", "Annotated"):
        return [value for member in members for value in _of_type(member)]
    items = [values for member in members if (values := _of_type(member))]
    if name.lower() in _SEQUENCES:
        return [f"[{', '.join(items[0][:3])}]"] if items else [] if members else _LISTS
    if name.lower() in ("set", "frozenset") and items:
        return [f"{{{', '.join(items[0][:3])}}}"]
    if name.lower() == "tuple" and items:
        return [f"({', '.join(values[0] for values in items)},)"]
    if name.lower() in ("dict", "mapping"):
        key, value = (items[0][-1], items[1][0]) if len(items) == 2 else ("'a'", "1")
        return [f"{{{key}: {value}}}"]
    return _SAMPLES.get(name, [])


def _compared_with(name: str, function: Function) -> list[str]:
    """The strings that the parameter is tested against."""
    return [
        repr(part.value)
        for node in ast.walk(function)
        if isinstance(node, ast.Compare) and last_name(node.left) == name
        for other in node.comparators
        for part in getattr(other, "elts", [other])
        if isinstance(part, ast.Constant) and isinstance(part.value, str)
    ][:4]


def _by_use(name: str, function: Function) -> list[str]:
    for node in ast.walk(function):
        match node:
            case ast.Attribute(value=ast.Name(id=used), attr=method) if used == name:
                kinds = ((str, _TEXTS), (dict, ["{'a': 1}"]), (list, _LISTS))
                return next((values for kind, values in kinds if hasattr(kind, method)), [])
            case ast.For(iter=ast.Name(id=used)) | ast.comprehension(iter=ast.Name(id=used)):
                if used == name:
                    return [*_LISTS, _TEXTS[0]]
            case ast.Call(func=ast.Name(id=taker), args=[ast.Name(id=used)]):
                if used == name and taker in _TAKE_SEQUENCES:
                    return [*_LISTS, _TEXTS[0]]
            case ast.BinOp() | ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
                operands = [part for part in ast.iter_child_nodes(node) if name in reads(part)]
                if any(isinstance(part, ast.Name) for part in operands):
                    return _NUMBERS
    return []
