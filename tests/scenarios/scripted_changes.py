"""What the scripted pipeline makes of a function whose value a change alters.

If the title names the function, its test in `OLD_TESTS` gets an update. Otherwise it is a finding,
with a fix, a reproduction and a pin. Deleting `OLD_TESTS` weakens the tests.
"""

import re

from bot.pipeline.additions import patch_of
from bot.values.proposal import Candidate
from bot.values.results import RunWarning, WarningKind
from bot.values.updates import TestUpdate, UpdateProposal
from gates.repo.git import GitError, git
from gates.values import TestFile

OLD_TESTS = "tests/test_old.py"


def source_of(name, value):
    return f"def test_{name}():\n    assert shop.{name}() == {value}\n"


def read(request, path, commit=None):
    try:
        return git(request.repo, "cat-file", "blob", f"{commit or request.head}:{path}").decode()
    except GitError:
        return ""


def weakenings(request):
    if read(request, OLD_TESTS) or not read(request, OLD_TESTS, request.base):
        return ()
    text = "`test_rate` no longer notices `1` → `2`, and no other test does."
    return (RunWarning(kind=WarningKind.WEAKENS_TEST, text=text, path="shop.py", line=2),)


def amend(request, sources, warnings):
    """The tests to offer, and the result's other fields."""
    old, new = _values(request, request.base), _values(request, request.head)
    answers = {answer.finding.fingerprint: answer for answer in request.answers}
    earlier = request.earlier_result.warnings if request.earlier_result else ()
    known = {warning.fingerprint: warning for warning in earlier}
    warnings, updates = (
        [warning for warning in warnings if warning.kind is WarningKind.POSSIBLE_BUG],
        [],
    )
    for name in (name for name in old if name in new):
        answer, before, after = answers.get(name), old[name], new[name]
        sources = [source for source in sources if f"shop.{name}()" not in source]
        if before == after:
            if name in known:
                warnings.append(known[name].model_copy(update={"state": "fixed"}))
            if answer and answer.verdict == "bug":
                sources.append(answer.finding.reproduction)
        elif name in request.title:
            if source_of(name, before) in read(request, OLD_TESTS):
                warnings.append(_broken(name))
                updates.append(_update(request, name, before, after))
        elif answer and answer.verdict == "intended":
            sources.append(answer.finding.pin.source)
        else:
            warnings.append(_finding(request, name, before, after))
    return sources, {"warnings": tuple(warnings), **proven_updates(request, updates)}


def proven_updates(request, updates):
    old = new = read(request, OLD_TESTS) if updates else ""
    for update in updates:
        name, value = re.search(r"shop\.(\w+)\(\) == (\d+)", update.after).groups()
        if update.before not in old or _values(request, request.head).get(name) != value:
            return {}
        new = new.replace(update.before, update.after)
    if not updates:
        return {}
    file = TestFile(path=OLD_TESTS, content=new.encode())
    patch = patch_of([(old.encode(), file)])
    proposal = UpdateProposal(head=request.head, message="test: update", files=(file,), patch=patch)
    return {"updates": tuple(updates), "update_proposal": proposal}


def _values(request, commit):
    return dict(re.findall(r"^def (\w+)\(\): return (\d+)", read(request, "shop.py", commit), re.M))


def _broken(name):
    text = f"`test_{name}` passed before and now fails."
    return RunWarning(kind=WarningKind.BREAKS_EXISTING_TEST, text=text, path=OLD_TESTS)


def _update(request, name, before, after):
    return TestUpdate(
        file=OLD_TESTS,
        name=f"test_{name}",
        before=source_of(name, before),
        after=source_of(name, after),
        justification=request.title,
        quoted_from="title",
    )


def _finding(request, name, before, after):
    code, line = read(request, "shop.py"), f"def {name}(): return {after}"
    fixed = TestFile(
        path="shop.py", content=code.replace(line, f"def {name}(): return {before}").encode()
    )
    return RunWarning(
        kind=WarningKind.BEHAVIOR_CHANGE,
        summary=f"The {name} is no longer {before}.",
        text=f"`{name}()` gave `{before}` and now gives `{after}`.",
        path="shop.py",
        line=code.split("\n").index(line) + 1,
        reproduction=source_of(name, before),
        reproduction_path=f"tests/test_{name}.py",
        fix=patch_of([(code.encode(), fixed)]).decode(),
        fingerprint=name,
        pin=Candidate(target="shop.py", source=source_of(name, after)),
    )
