"""How a package's tests are written, so that new ones look the same."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace

from gates.languages.javascript.assertions import assertions
from gates.languages.javascript.modules import bindings, is_es_module
from gates.languages.javascript.script import NODE_TEST, TestScript
from gates.languages.javascript.suites import FRAMEWORKS, blocks
from gates.languages.javascript.tree import Source, chain


@dataclass(frozen=True)
class Habits:
    es_module: bool
    test: str = "test"
    suite: str = ""  # empty where tests stand alone
    imported_from: str = ""  # the module that supplies `test`; empty where it is a global
    library: str = "assert"  # or `t.assert`, `expect`, `chai`
    assert_module: str = "node:assert"
    quote: str = "'"
    semicolon: str = ";"
    indent: str = "  "
    strict: bool = False
    arrows: bool = True

    def string(self, text: str) -> str:
        """Anything that cannot be seen is escaped."""
        escaped = "".join(c if c.isprintable() and c != "\\" else json.dumps(c)[1:-1] for c in text)
        escaped = escaped.replace(self.quote, f"\\{self.quote}").replace("\x7f", "\\x7f")
        return f"{self.quote}{escaped}{self.quote}"

    def importing(self, module: str, whole: str = "", names: tuple[str, ...] = ()) -> str:
        listed = f"{{ {', '.join(names)} }}" if names else whole
        if self.es_module:
            return f"import {listed} from {self.string(module)}{self.semicolon}"
        return f"const {listed} = require({self.string(module)}){self.semicolon}"

    def describe(self) -> str:
        origin = f"imported from `{self.imported_from}`" if self.imported_from else "a global"
        grouping = f", inside `{self.suite}`" if self.suite else ""
        library = {
            "assert": f"`assert` from `{self.assert_module}`, with its strict methods",
            "t.assert": "`t.assert`, with its strict methods",
            "expect": "`expect`",
            "chai": "chai's `expect`",
        }[self.library]
        indent = "tabs" if "\t" in self.indent else f"{len(self.indent)} spaces"
        return (
            f"Use {'`import`' if self.es_module else '`require`'}. Declare each test with "
            f"`{self.test}` ({origin}){grouping}, and assert with {library}. Indent with {indent}; "
            f"{'single' if self.quote == chr(39) else 'double'} quotes; "
            f"{'' if self.semicolon else 'no '}semicolons."
        )


def default_habits(script: TestScript, es_module: bool) -> Habits:
    if script.runner == "mocha":
        is_tdd = "tdd" in " ".join(script.arguments)
        return Habits(es_module, *(("test", "suite") if is_tdd else ("it", "describe")))
    if script.runner == NODE_TEST:
        return Habits(es_module, imported_from=NODE_TEST)
    if script.runner == "vitest":
        return Habits(es_module=True, imported_from="vitest", library="expect")
    return Habits(es_module, library="expect")


def layout_habits(sample: Source, habits: Habits) -> Habits:
    text = sample.text
    quotes = Counter(node.text[0] for node in sample.root.find("string"))
    endings = Counter(node.text.endswith(";") for node in sample.root.find("expression_statement"))
    indent = re.search(r"\{\r?\n+(\t| +)\S", text)
    return replace(
        habits,
        quote='"' if quotes['"'] > quotes["'"] else "'",
        semicolon="" if endings[False] > endings[True] else ";",
        indent=indent[1] if indent else habits.indent,
        strict=bool(re.search(r"(?m)^['\"]use strict", text)),
    )


def habits_of(sample: Source, script: TestScript, defaults: Habits) -> Habits:
    declared = blocks(sample)
    tests = [block for block in declared if not block.is_suite]
    if not tests:
        return layout_habits(sample, defaults)
    imported = {binding.local: binding.module for binding in bindings(sample)}
    used = Counter(found.names[0] for found in assertions(sample) if not found.by_helper)
    first = used.most_common(1)[0][0] if used else ""
    library = defaults.library
    if first == "t" and script.runner == NODE_TEST:
        library = "t.assert"
    elif first == "expect" and "chai" in imported.values():
        library = "chai"
    elif first == "assert":
        library = "assert"
    test = Counter(chain(block.call)[0] for block in tests).most_common(1)[0][0]
    in_suites = sum(1 for block in tests if block.outer) * 2 >= len(tests)
    suite = next((chain(block.call)[0] for block in declared if block.is_suite), "")
    framework, module = imported.get(test, ""), imported.get("assert", "")
    is_built_in = re.fullmatch(r"(node:)?assert(/strict)?", module)
    habits = replace(
        defaults,
        es_module=is_es_module(sample) or (defaults.es_module and "require(" not in sample.text),
        test=test if test in ("it", "test") else defaults.test,
        suite=suite if in_suites and suite in ("describe", "suite") else "",
        imported_from=framework if framework in FRAMEWORKS else "",
        library=library,
        assert_module=module if is_built_in else "node:assert",
        arrows=not tests[0].body or tests[0].body.kind != "function_expression",
    )
    return layout_habits(sample, habits)
