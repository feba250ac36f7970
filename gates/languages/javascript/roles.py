"""What a JavaScript or TypeScript file is for, as its path shows."""

import re
from pathlib import PurePosixPath

from gates.contract.language import Role

EXTENSIONS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
LOCK_FILES = (
    "pnpm-lock.yaml",
    "yarn.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "bun.lock",
    "bun.lockb",
)
TEST_FOLDERS = frozenset({"test", "tests", "__tests__", "spec", "specs", "__test__"})
_SUPPORT_FOLDERS = frozenset({"__mocks__", "__fixtures__", "e2e", "cypress", "test-d"})
_TEST_NAME = re.compile(r"^tests?$|^test[-_]|[-_.](test|spec|tst|test-d|cy)$|^setupTests$")
_PROJECT_NAME = re.compile(
    r"^\.|\.(config|conf|setup|workspace|d|min|stories|bench)$|^(gulpfile|Gruntfile)$"
)
_PROJECT_FILE = re.compile(r"package\.json|pnpm-workspace\.yaml|[tj]sconfig.*\.json|\.mocharc\..*")


def role(path: str) -> Role | None:
    file = PurePosixPath(path)
    folders = set(file.parts[:-1])
    if file.name in LOCK_FILES or _PROJECT_FILE.fullmatch(file.name):
        return Role.PROJECT
    if file.suffix == ".snap" and "__snapshots__" in folders:
        return Role.TEST
    if file.suffix not in EXTENSIONS:
        return None
    if folders & {"node_modules", ".yarn"}:
        return Role.PROJECT
    if folders & (TEST_FOLDERS | _SUPPORT_FOLDERS) or is_named_as_test(path):
        return Role.TEST
    if _PROJECT_NAME.search(file.stem):
        return Role.PROJECT
    return Role.SOURCE


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.search(PurePosixPath(path).stem))
