"""What a module imports, exports and declares."""

import posixpath
from collections.abc import Container
from dataclasses import dataclass

from gates.languages.javascript.roles import EXTENSIONS
from gates.languages.javascript.tree import DECLARATIONS, Node, Source, chain, is_typescript

WHOLE = "*"
_USES = ("identifier", "shorthand_property_identifier")


@dataclass(frozen=True)
class Binding:
    local: str
    module: str
    imported: str  # a name, `default`, or WHOLE
    node: Node  # what to delete when it is not used
    statement: Node


def bindings(source: Source) -> list[Binding]:
    """Those of top-level `import` and `require` statements."""
    found = []
    for statement in source.root.parts:
        if statement.kind == "import_statement":
            found += _imported(statement)
        elif statement.kind in DECLARATIONS:
            for declarator in statement.parts:
                found += _required(declarator, statement)
    return found


def _imported(statement: Node) -> list[Binding]:
    module = next((node.string for node in statement.find("string")), "") or ""
    found = []
    for node in statement.find("identifier"):
        parent = node.parent
        if parent and parent.kind == "import_specifier":
            if node == (parent.field("alias") or parent.field("name")):
                name = parent.field_text("name")
                found.append(Binding(node.text, module, name, parent, statement))
        elif parent and parent.kind == "import_clause":
            found.append(Binding(node.text, module, "default", node, statement))
        elif parent:
            found.append(Binding(node.text, module, WHOLE, parent, statement))
    return found


def _required(declarator: Node, statement: Node) -> list[Binding]:
    target, value = declarator.field("name"), declarator.field("value")
    if not target or not value:
        return []
    member = ""
    if value.kind == "member_expression":
        member, value = value.field_text("property"), value.field("object") or value
    if value.kind == "await_expression":
        value = value.parts[0]
    module = _loaded_by(value)
    if module is None:
        return []
    if target.kind == "identifier":
        return [Binding(target.text, module, member or WHOLE, declarator, statement)]
    return [
        Binding(name, module, part.field_text("key") or name, part, statement)
        for part in target.parts
        for name in pattern_names(part)
    ]


def _loaded_by(call: Node) -> str | None:
    if call.field_text("function") in ("require", "import") and call.arguments:
        return call.arguments[0].string
    return None


def loaded_modules(source: Source) -> list[tuple[Node, str]]:
    """Every module that the file names, and where it does so."""
    named = [
        (node, module.string)
        for node in source.root.find("import_statement", "export_statement")
        if (module := node.field("source"))
    ]
    calls = source.root.find("call_expression", matching=r"^(require|import)\(")
    named += [(call, _loaded_by(call)) for call in calls]
    return [(node, name) for node, name in named if name]


def resolve(specifier: str, importer: str, files: Container[str]) -> str | None:
    if not specifier.startswith("."):
        return None
    path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
    return complete(path, files)


def complete(path: str, files: Container[str]) -> str | None:
    stem, extension = posixpath.splitext(path)
    stems = [path, *([stem] if extension in EXTENSIONS else []), posixpath.join(path, "index")]
    options = [path, *(posixpath.normpath(s + ending) for s in stems for ending in EXTENSIONS)]
    return next((option for option in options if option in files), None)


def pattern_names(pattern: Node) -> list[str]:
    if pattern.kind in ("identifier", "shorthand_property_identifier_pattern", "type_identifier"):
        return [pattern.text]
    inner = pattern.field("left") or pattern.field("pattern") or pattern.field("value")
    return [name for part in ([inner] if inner else pattern.parts) for name in pattern_names(part)]


def declared_by(statement: Node) -> list[str]:
    if statement.kind == "export_statement":
        inner = statement.field("declaration")
        return declared_by(inner) if inner else []
    if statement.kind == "import_statement":
        return [binding.local for binding in _imported(statement)]
    if statement.kind in DECLARATIONS:
        targets = [declarator.field("name") for declarator in statement.parts]
        return [name for target in targets if target for name in pattern_names(target)]
    return [statement.field_text("name")] if statement.kind.endswith("_declaration") else []


def uses(node: Node, source: Source) -> list[Node]:
    from_types = ("type_identifier",) if is_typescript(source.path) else ()
    return node.find(*_USES, *from_types)


def is_es_module(source: Source) -> bool:
    return any(node.kind in ("import_statement", "export_statement") for node in source.root.parts)


def exports(source: Source) -> dict[str, Node]:
    """By name, with `default` for the module's own value: its declaration, or else its value."""
    declared: dict[str, Node] = {}
    for statement in source.root.parts:
        inner = statement.field("declaration") or statement
        if inner.kind in DECLARATIONS:
            declared |= {d.field_text("name"): d.field("value") or d for d in inner.parts}
        elif inner.kind.endswith("_declaration"):
            declared[inner.field_text("name")] = inner
    found: dict[str, Node] = {}
    for statement in source.root.parts:
        if statement.kind == "export_statement":
            found |= _exported(statement, declared)
        elif statement.kind == "expression_statement":
            found |= _assigned(statement.parts[0])
    return {
        name: declared.get(node.text, node) if node.kind in _USES else node
        for name, node in found.items()
    }


def _exported(statement: Node, declared: dict[str, Node]) -> dict[str, Node]:
    if any(child.kind == "default" for child in statement.children):
        return {"default": statement.parts[-1]}
    if statement.field("declaration"):
        return {name: declared.get(name, statement) for name in declared_by(statement)}
    return {
        node.field_text("alias") or node.field_text("name"): node.field("name") or node
        for node in statement.find("export_specifier")
    }


def _assigned(node: Node) -> dict[str, Node]:
    target, value = node.field("left"), node.field("right")
    if node.kind != "assignment_expression" or not target or not value:
        return {}
    found = _assigned(value)
    while value.kind == "assignment_expression":
        value = value.parts[-1]
    names = chain(target)
    match names[1:] if names[0] == "module" else names:
        case ["exports", name]:
            found[name] = value
        case ["exports"] if value.kind == "object":
            for part in value.parts:
                name = part.field_text("key") or part.field_text("name") or part.text
                found[name.strip("'\"")] = part.field("value") or part
        case ["exports"]:
            found["default"] = value
    return found


def local_exports(source: Source) -> list[str]:
    """The variables and classes that an ES module declares and exports."""
    exporting = [node for node in source.root.parts if node.kind == "export_statement"]
    listed = {node.text for statement in exporting for node in uses(statement, source)}
    declaring = [node.field("declaration") or node for node in source.root.parts]
    return [
        name
        for node in declaring
        if node.kind in (*DECLARATIONS, "class_declaration")
        for name in declared_by(node)
        if name in listed
    ]
