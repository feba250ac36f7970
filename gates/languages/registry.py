"""The languages that we can test, and the names of those that we cannot."""

from pathlib import PurePosixPath

from gates.contract.language import Language, Role
from gates.languages.javascript.language import JAVASCRIPT
from gates.languages.python.language import PYTHON

LANGUAGES = (PYTHON, JAVASCRIPT)
_OTHERS = {
    "C": "c h",
    "C++": "cc cpp cxx hpp hh",
    "C#": "cs",
    "Clojure": "clj cljs",
    "Cython": "pyx pxd",
    "Dart": "dart",
    "Elixir": "ex exs",
    "Erlang": "erl",
    "F#": "fs",
    "Fortran": "f90 f",
    "Go": "go",
    "Groovy": "groovy",
    "Haskell": "hs",
    "Java": "java",
    "Julia": "jl",
    "Kotlin": "kt",
    "Lua": "lua",
    "Objective-C": "m mm",
    "OCaml": "ml",
    "Perl": "pl pm",
    "PHP": "php",
    "R": "r",
    "Ruby": "rb",
    "Rust": "rs",
    "Scala": "scala",
    "Shell": "sh bash",
    "Solidity": "sol",
    "SQL": "sql",
    "Svelte": "svelte",
    "Swift": "swift",
    "Vue": "vue",
    "Zig": "zig",
}
_OTHER_BY_SUFFIX = {f".{end}": name for name, ends in _OTHERS.items() for end in ends.split()}


def classify(path: str) -> tuple[Language, Role] | None:
    roles = ((language, language.syntax.role(path)) for language in LANGUAGES)
    return next(((language, role) for language, role in roles if role), None)


def is_source(path: str) -> bool:
    found = classify(path)
    return found is not None and found[1] is Role.SOURCE


def other_language(path: str) -> str | None:
    return _OTHER_BY_SUFFIX.get(PurePosixPath(path).suffix.lower())
