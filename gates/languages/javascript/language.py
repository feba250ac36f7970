"""JavaScript and TypeScript, for the registry."""

from gates.contract.language import Language, Project, Tools
from gates.languages.javascript.manifest import package_of
from gates.languages.javascript.syntax import JavaScriptSyntax


def _set_up(project: Project) -> Tools:
    # Imported here, so that a run with no JavaScript in it does not wait for these modules.
    from gates.languages.javascript.preparation import set_up

    return set_up(project)


JAVASCRIPT = Language("JavaScript", JavaScriptSyntax(), package_of, _set_up)
