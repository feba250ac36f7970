"""Short lines for projects that have no formatter to make them."""

import ast
import re

from gates.languages.python.explore.trees import parse

_WIDTH = 79


def wrapped(source: str) -> str:
    source = re.sub(r"(?m)^( *class .*:\n)\n", r"\1", source)
    # A blank line after a nested definition, as after any other.
    source = re.sub(r"(?m)^(( +)(?:def|class) .*\n(?:\2 .*\n|\n)*\2 .*\n)(?=\2\S)", r"\1\n", source)
    return "\n".join(part for line in source.split("\n") for part in _shorter(line))


def _shorter(line: str) -> list[str]:
    if len(line) <= _WIDTH:
        return [line]
    code = line.lstrip()
    margin = line.removesuffix(code)
    is_header = code.startswith("with ")
    match parse(f"{code} pass" if is_header else code.removeprefix("@")).body:
        case [ast.Assert(test=ast.Compare(left=ast.Call() | ast.Attribute() as actual) as test)]:
            test.left = ast.Name("actual")
            return _in_two(margin, actual, f"assert {ast.unparse(test)}")
        case [ast.Expr(value=ast.Call(args=[ast.Call() as actual, *_]) as call)] if code.startswith(
            "self.assert"
        ):
            call.args[0] = ast.Name("actual")
            return _in_two(margin, actual, ast.unparse(call))
        case [ast.With(items=[ast.withitem(context_expr=ast.Call() as call, optional_vars=None)])]:
            *start, end = _broken(margin, f"with {ast.unparse(call.func)}", call)
            return [*start, f"{end}:"]
        case [ast.Expr(value=ast.Call() as call) | ast.Assign(value=ast.Call() as call)]:
            target = code.removesuffix(ast.unparse(call))
            return _broken(margin, target + ast.unparse(call.func), call)
        case [ast.Assert()] if equal := re.fullmatch(r"(assert \w+ ==) (.*)", code):
            return [f"{margin}{equal[1]} (", f"{margin}    {equal[2]}", f"{margin})"]
    return [line]


def _in_two(margin: str, actual: ast.expr, check: str) -> list[str]:
    return [*_shorter(f"{margin}actual = {ast.unparse(actual)}"), *_shorter(margin + check)]


def _broken(margin: str, start: str, call: ast.Call) -> list[str]:
    arguments = [ast.unparse(part) for part in (*call.args, *call.keywords)]
    inside = [f"{margin}    {', '.join(arguments)}"]
    if len(inside[0]) > _WIDTH:
        inside = [f"{margin}    {argument}," for argument in arguments]
    return [f"{margin}{start}(", *inside, f"{margin})"]
