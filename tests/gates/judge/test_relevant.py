import pytest

from gates.judge.verdicts import Gate
from tests.gates.judge.judging import (
    SOURCE,
    failed,
    passed,
    sound,
    sound_unless,
    verdict_on,
)


def is_rewritten(turn):
    return SOURCE in turn.session.overlay and not turn.session.on_base


@pytest.mark.parametrize("lines", [{}, {SOURCE: {4}}], ids=["no line", "an unchanged line"])
def test_a_test_must_execute_a_changed_line(tmp_path, lines):
    verdict = verdict_on(tmp_path, lambda turn: sound(turn, lines=lines))

    assert verdict.gate is Gate.RELEVANT
    assert "executes no changed line" in verdict.reason


@pytest.mark.parametrize(
    ("fields", "import_lines"),
    [({"spawns": True}, {}), ({}, {SOURCE: {2}})],
    ids=["in another process", "at import"],
)
@pytest.mark.parametrize(("notices", "gate"), [(True, None), (False, Gate.RELEVANT)])
def test_where_lines_cannot_be_counted_the_evidence_decides(
    tmp_path, fields, import_lines, notices, gate
):
    def script(turn):
        return sound(turn, lines={}, **fields) if notices else passed(lines={}, **fields)

    assert verdict_on(tmp_path, script, import_lines=import_lines).gate is gate


def test_a_test_that_reads_the_source_is_rejected(tmp_path):
    verdict = verdict_on(tmp_path, lambda turn: sound(turn, reads_source=True))

    assert verdict.gate is Gate.RELEVANT
    assert "source's text" in verdict.reason


def test_a_test_that_a_harmless_rewrite_fails_is_rejected(tmp_path):
    verdict = verdict_on(tmp_path, sound_unless(is_rewritten, failed()))

    assert verdict.gate is Gate.RELEVANT
    assert "source's text" in verdict.reason


def test_the_rewrite_is_not_blamed_if_the_same_run_fails_without_it(tmp_path):
    rewritten = []

    def from_the_rewrite_on(turn):
        rewritten.append(is_rewritten(turn))
        return any(rewritten)

    verdict = verdict_on(tmp_path, sound_unless(from_the_rewrite_on, failed()))

    assert rewritten.count(True) == 1 and not rewritten[-1]
    assert verdict.gate is not Gate.RELEVANT
