"""Each language's editor of probes and tables."""

from collections.abc import Mapping

from gates.contract.language import Language
from gates.contract.probes import TestEditor
from gates.languages.python.language import PYTHON
from gates.languages.python.writing.editor import PythonEditor


def editor_for(language: Language, versions: Mapping[str, str]) -> TestEditor:
    if language.name == PYTHON.name:
        return PythonEditor()
    # Imported here, so that a run with no JavaScript in it does not wait for these modules.
    from gates.languages.javascript.writing.editor import JavaScriptEditor

    return JavaScriptEditor(has_global_expect="jest" in versions)
