"""The same program in other words, to expose tests that check its text."""

import re
from itertools import pairwise

from gates.languages.javascript.tree import Edit, Node, Source

# Loaders and bundlers find these by their exact spelling.
_SPELLED_OUT = re.compile(r"(require|import)\b|Object\.defineProperty\((module\.)?exports")
_VERBATIM = ("template_string", "import_statement", "jsx_element", "jsx_self_closing_element")
_PLAIN_STRING = re.compile(r"""(['"])[\w ,.:;!?-]+\1""", re.ASCII)


def rewrite(source: Source) -> bytes:
    tokens = [token for token in source.root.tokens() if token.text]
    free = {token for token in tokens if not _is_verbatim(token)}
    edits = [
        Edit(right.start, right.start, " /**/ ")
        for left, right in pairwise(tokens)
        if left.last_line == right.line and left in free and right in free
    ]
    for token in tokens:
        if token in free and token.kind == "string" and _may_be_escaped(token):
            escaped = "".join(f"\\x{ord(letter):02x}" for letter in token.text[1:-1])
            edits.append(Edit(token.start + 1, token.end - 1, escaped))
    return source.edited(edits)


def _is_verbatim(token: Node) -> bool:
    return any(
        outer.kind in _VERBATIM
        or (outer.kind == "call_expression" and _SPELLED_OUT.match(outer.text))
        for outer in token.ancestors()
    )


def _may_be_escaped(string: Node) -> bool:
    in_value = string.parent_kind not in ("expression_statement", "export_statement")
    return in_value and bool(_PLAIN_STRING.fullmatch(string.text))
