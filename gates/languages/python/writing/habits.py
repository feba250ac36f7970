"""How a repository writes its tests."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gates.languages.python.syntax.names import Naming, is_test_case
from gates.languages.python.syntax.source import Source


@dataclass(frozen=True)
class Habits:
    has_pytest: bool = True  # the project's tests may import it
    test_cases: bool = False  # tests are methods of `unittest.TestCase`
    classes: bool = False
    class_suffix: str = ""  # as in `CacheTest`; empty for `TestCache`
    quote: str = '"'
    annotated: bool = False
    documented: bool = False
    future_annotations: bool = False
    names_in_one_string: bool = False  # parametrize("a, b") rather than ("a", "b")

    @classmethod
    def of(cls, samples: Sequence[Source], naming: Naming, has_pytest: bool) -> "Habits":
        tests = [test for sample in samples for _, test in naming.tests(sample.tree.body)]
        suites = [
            node
            for sample in samples
            for node in sample.tree.body
            if isinstance(node, ast.ClassDef) and naming.holds_tests(node)
        ]
        text = "".join(sample.text for sample in samples)

        def most(count: int) -> bool:
            return 2 * count > len(tests)

        def tests_in(classes: Sequence[ast.ClassDef]) -> int:
            return sum(1 for _ in naming.tests(classes))

        in_test_cases = most(tests_in([suite for suite in suites if is_test_case(suite)]))
        suffix = re.search(r"Test(s|Case)?$", suites[0].name) if suites else None
        names = re.findall(r"parametrize\(\s*(?:([\"'])\w+,|[(\[])", text)
        return cls(
            has_pytest=has_pytest,
            test_cases=in_test_cases or not has_pytest,
            classes=most(tests_in(suites)) or not has_pytest,
            class_suffix=suffix[0] if suffix else "",
            quote="'" if text.count("'") > text.replace('"""', "").count('"') else '"',
            annotated=most(sum(test.returns is not None for test in tests)),
            documented=bool(tests) and all(map(ast.get_docstring, tests)),
            future_annotations=bool(samples)
            and 2 * text.count("from __future__ import annotations") > len(samples),
            names_in_one_string=2 * sum(map(bool, names)) > len(names),
        )

    def describe(self) -> list[str]:
        if not self.has_pytest:
            framework = (
                "The project uses unittest alone: write methods of a unittest.TestCase subclass "
                "with self.assert* calls, and do not import pytest."
            )
        elif self.test_cases:
            framework = (
                "pytest runs the tests, but those for this module are methods of "
                "unittest.TestCase subclasses with self.assert* calls: write yours that way."
            )
        elif self.classes:
            framework = "Tests use pytest with plain assert, grouped in plain test classes."
        else:
            framework = "Tests use pytest: module-level functions with plain assert, no classes."
        optional = {
            "Strings use single quotes.": self.quote == "'",
            "Test functions are fully annotated, with `-> None`.": self.annotated,
            "Every test has a one-line docstring.": self.documented,
            "Files begin with `from __future__ import annotations`.": self.future_annotations,
        }
        return [framework, *(sentence for sentence, holds in optional.items() if holds)]
