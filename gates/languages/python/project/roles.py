"""What a file of a Python project is for, as its path shows."""

import re

from gates.contract.language import Role

# A `testing` package below the top is often part of a library's public interface.
TEST_PATH = (
    r"(^|/)(tests?|unit_?tests?|integration_tests)/|^testing/"
    r"|(^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$"
)
_PROJECT_CODE = re.compile(
    r"(^|/)(setup|noxfile|fabfile|versioneer|hatch_build)\.py$|\.pyi$"
    r"|^\.github/|(^|/)docs?/conf\.py$"
)
_PROJECT_FILES = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|tox\.ini|pytest\.ini|(uv|poetry|pdm)\.lock|Pipfile(\.lock)?"
    r"|MANIFEST\.in|py\.typed|[^/]*requirements[^/]*(/[^/]*)?\.(txt|in))$"
)


def role(path: str) -> Role | None:
    if not path.endswith((".py", ".pyi")):
        return Role.PROJECT if _PROJECT_FILES.search(path) else None
    if re.search(TEST_PATH, path):
        return Role.TEST
    return Role.PROJECT if _PROJECT_CODE.search(path) else Role.SOURCE


def is_test(path: str) -> bool:
    return role(path) is Role.TEST
