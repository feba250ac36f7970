"""Takes the spare rows out of the chosen tests' tables. The final proof runs what is left."""

from collections.abc import Sequence
from dataclasses import replace

from bot.generate.contract import Judged
from bot.pipeline.writing import PackageCandidates
from gates.baseline.package import InstalledPackage
from gates.judge.selection import select_rows
from gates.judge.verdicts import Verdict
from gates.languages.editors import editor_for


def trimmed(
    candidates: PackageCandidates, chosen: Sequence[Verdict], offered_before: set[str]
) -> PackageCandidates:
    """A test that was offered before stays as its reader saw it."""
    rows, judged = select_rows(chosen), list(candidates.judged)
    for verdict in chosen:
        if verdict.id in rows and verdict.fingerprint not in offered_before:
            at = [each.file.path for each in judged].index(verdict.file)
            judged[at] = _with_rows(
                candidates.measured.package, judged[at], verdict, rows[verdict.id]
            )
    return replace(candidates, judged=tuple(judged))


def _with_rows(package: InstalledPackage, judged: Judged, test: Verdict, keep: list[int]) -> Judged:
    editor = editor_for(package.language, package.toolchain.versions)
    before = {shape.name: shape for shape in package.syntax.inspect(judged.file).tests}
    if not (shape := before.get(test.name)):
        return judged
    lines = range(shape.first_line, shape.last_line + 1)
    if not (file := editor.with_rows(judged.file, lines, len(test.rows), keep)):
        return judged
    shape = next(each for each in package.syntax.inspect(file).tests if each.name == test.name)
    shorter = test.model_copy(
        update={
            "fingerprint": shape.fingerprint,
            "length": shape.last_line - shape.first_line + 1,
            "rows": tuple(test.rows[number] for number in keep),
        }
    )
    verdicts = tuple(shorter if each.id == test.id else each for each in judged.verdicts)
    return replace(judged, file=file, verdicts=verdicts)
