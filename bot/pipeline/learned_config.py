"""Config that a model proposed for a package and a run proved, kept for later reviews.

It is looked for on the default branch alone, so that no pull request has a say in it.
"""

from dataclasses import replace

from bot.pipeline.context import Context
from bot.pipeline.finding_config import find_config, setup_files
from bot.pipeline.options import LINES, recall, remembered
from bot.pipeline.reading import ScopedChange
from bot.values.recorder import Recorder
from gates.errors import ExplainedError
from gates.repo.workspace import DEFAULT_BRANCH

# Of the time that the run has left.
_SHARE = 0.5


def learn_config(context: Context, scoped: ScopedChange, package: str) -> bool:
    """Whether new lines were found. One commit of the default branch is tried only once."""
    try:
        return _learn(context, scoped, package)
    except ExplainedError as error:  # The set-up's own error says more than the model's would.
        context.recorder.event("config_not_learned", reason=str(error))
        return False


def _learn(context: Context, scoped: ScopedChange, package: str) -> bool:
    commit, generator = scoped.workspace.trusted_commit, context.generator
    # A model's shell commands are run before anyone has read them.
    if not generator.can_advise or not context.sandbox.isolates:
        return False
    with remembered(context, scoped.workspace, package) as folder:
        if (folder / commit).exists():
            return False
        with context.recorder.step("config"):
            context.progress("Looking for config under which the default branch's tests run")
            where = {"base": commit, "head": commit, "trusted": commit, "scope": DEFAULT_BRANCH}
            recorder = Recorder()
            recorder.run_id = f"{context.recorder.run_id}/config"
            resources = replace(
                context.resources, recorder=recorder, deadline=context.deadline.share(_SHARE)
            )
            files = setup_files(context.request.repo, commit)
            try:
                found = find_config(
                    context.request.model_copy(update=where),
                    resources,
                    lambda _, attempts: generator.advise(scoped.workspace, files, attempts),
                    package=package,
                )
            finally:
                context.recorder.generated(generator.name, generator.cost)
        (folder / commit).touch()
        is_new = found.works and found.text != recall(folder)
        if is_new:
            (draft := folder / context.recorder.run_id).write_text(found.text, encoding="utf-8")
            draft.replace(folder / LINES)
    return is_new
