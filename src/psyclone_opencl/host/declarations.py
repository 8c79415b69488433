"""Reads a specification part into its scope."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from psyclone_opencl.host.entities import Derived, Generic, Variable
from psyclone_opencl.source.syntax import children, items, sort, word

if TYPE_CHECKING:
    from psyclone_opencl.host.scopes import Scope

_ATTRIBUTE = re.compile(
    r"(dimension|allocatable|pointer|target|optional|save|value|external|intent\(\w+\))(?:::)?(.*)"
)
_SYMBOLS = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">="}


def operator_name(symbol: str) -> str:
    return f"operator({_SYMBOLS.get(symbol.lower(), symbol.lower())})"


def _generic_name(node: Any) -> str:
    name = word(node)
    return operator_name(name[9:-1]) if name.startswith("operator(") else name


@dataclass(frozen=True)
class Use:
    module: str
    only: bool
    #: The module's name for each local one.
    names: dict[str, str]

    def originals(self, name: str) -> list[str]:
        """The name in the module, if this statement can supply a local name."""
        if name in self.names:
            return [self.names[name]]
        return [] if self.only or name in self.names.values() else [name]


class Declarations:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.uses: list[Use] = []
        self.generics: dict[str, Generic] = {}
        #: The statements that may hold expressions to evaluate on entry.
        self.statements: list[Any] = []
        self._public: dict[str, bool] = {"": True}

    def is_public(self, name: str) -> bool:
        return self._public.get(name, self._public[""])

    def variable(self, name: str) -> Variable:
        if not isinstance(self.scope.entities.get(name), Variable):
            self.scope.entities[name] = Variable(name, self.scope)
        return self.scope.entities[name]

    def read(self, part: Any) -> None:
        for node in part.content:
            if sort(node) == "Implicit_Part":
                self.read(node)
            elif reader := getattr(self, f"_{sort(node).lower()}", None):
                reader(node)
            elif match := _ATTRIBUTE.match(word(node)):
                self._attribute_statement(*match.groups())

    def set_type(self, variable: Variable, spec: Any) -> None:
        if sort(spec) == "Declaration_Type_Spec":
            variable.type_name = word(spec.children[1]).partition("(")[0]
            variable.attributes |= {"derived", word(spec.children[0])}
        else:
            variable.type_name = word(spec.children[0]).replace("doubleprecision", "real")

    def _describe(self, variable: Variable, statement: Any, entity: Any) -> Variable:
        spec, attributes, _ = statement.children
        self.set_type(variable, spec)
        shape = entity.children[1]
        for attribute in items(attributes):
            if word(attribute).startswith("dimension"):
                shape = shape or attribute.children[1]
            variable.attributes.add(word(attribute))
        if shape is not None:
            _set_shape(variable, word(shape))
        if entity.children[-1] is not None:
            variable.attributes.add("save")
        return variable

    def _type_declaration_stmt(self, node: Any) -> None:
        self.statements.append(node)
        for entity in items(node.children[2]):
            variable = self._describe(self.variable(word(entity.children[0])), node, entity)
            self._note_access(variable.name, variable.attributes)

    def _stmt_function_stmt(self, node: Any) -> None:
        self.statements.append(node)

    def _note_access(self, name: str, attributes: set[str]) -> None:
        if attributes & {"public", "private"}:
            self._public[name] = "public" in attributes

    def _attribute_statement(self, attribute: str, listed: str) -> None:
        if attribute == "save" and not listed:
            self.scope.prefixes.add("save")
        for entity in _split(listed):
            name, _, shape = entity.partition("(")
            self.variable(name).attributes.add(attribute)
            if shape:
                _set_shape(self.variable(name), shape[:-1])

    def _common_stmt(self, node: Any) -> None:
        self._attribute_statement("save", re.sub(r",?/\w*/", ",", word(node)[len("common") :]))

    def _equivalence_stmt(self, node: Any) -> None:
        """Like a target, such a variable may be changed under another name."""
        for group in _split(word(node)[len("equivalence") :]):
            for member in _split(group[1:-1]):
                self.variable(member.partition("(")[0]).attributes.add("target")

    def _namelist_stmt(self, node: Any) -> None:
        members = re.split("[/,]", word(node))
        for dummy in self.scope.dummies:
            if dummy.name in members:
                dummy.attributes.add("namelist")

    def _procedure_declaration_stmt(self, node: Any) -> None:
        attributes = {word(attribute) for attribute in items(node.children[1])}
        for entity in items(node.children[2]):
            variable = self.variable(word(entity).partition("=>")[0])
            variable.attributes |= {"external", *attributes}
            self._note_access(variable.name, attributes)
            self._note_target(entity)

    def _note_target(self, entity: Any) -> None:
        if "=>" in word(entity):
            self.statements.append(entity)

    def _use_stmt(self, node: Any) -> None:
        *_, module, only, listed = node.children
        names = {}
        for item in items(listed):
            local, _, original = _generic_name(item).partition("=>")
            names[local] = original or local
        self.uses.append(Use(word(module), "ONLY" in only.upper(), names))

    def _access_stmt(self, node: Any) -> None:
        access, listed = node.children
        for name in [_generic_name(item) for item in items(listed)] or [""]:
            self._public[name] = word(access) == "public"

    def _interface_block(self, node: Any) -> None:
        specifics = []
        for member in node.content[1:-1]:
            if sort(member) == "Procedure_Stmt":
                specifics += [word(name) for name in items(member.children[0])]
            elif sort(member).endswith("_Body"):
                body = self.scope.inner(member)
                specifics.append(body.name)
                self.variable(body.name).attributes.add("external")
                if ")bind(c" in word(member.content[0]):
                    self.variable(body.name).attributes.add("bind(c)")
        spec = node.content[0].children[0]
        if spec is not None and word(spec) != "abstract":
            generic = self.generics.setdefault(_generic_name(spec), Generic([]))
            generic.specifics += [(self.scope, name) for name in specifics]

    def _derived_type_def(self, node: Any) -> None:
        attributes, name, _ = node.content[0].children
        derived = self.scope.entities[word(name)] = Derived(word(name), self.scope, node)
        self._note_access(derived.name, {word(attribute) for attribute in items(attributes)})
        if parent := re.search(r"extends\((\w+)\)", word(attributes)):
            derived.extends = parent[1]
        private = any(sort(part) == "Private_Components_Stmt" for part in node.content)
        for part in node.content[1:-1]:
            for statement in children(part) if sort(part).endswith("_Part") else ():
                self._member(derived, statement)
        for component in derived.components.values():
            component.attributes.add("component")
            if private and not component.has("public"):
                component.attributes.add("private")

    def _member(self, derived: Derived, node: Any) -> None:
        if sort(node) == "Data_Component_Def_Stmt":
            for entity in items(node.children[2]):
                variable = Variable(word(entity.children[0]), self.scope)
                derived.components[variable.name] = self._describe(variable, node, entity)
        elif sort(node) == "Proc_Component_Def_Stmt":
            attributes = {"external", *map(word, items(node.children[1]))}
            for entity in items(node.children[2]):
                name = word(entity).partition("=>")[0]
                derived.components[name] = Variable(name, self.scope, attributes=set(attributes))
                self._note_target(entity)
        elif sort(node) == "Specific_Binding":
            _, listed, _, name, target = node.children
            derived.bindings[word(name)] = word(target or name), set(map(word, items(listed)))
        elif sort(node) == "Generic_Binding":
            _, name, listed = node.children
            derived.generics.setdefault(_generic_name(name), []).extend(map(word, items(listed)))
        elif sort(node) == "Final_Binding":
            derived.finals += map(word, items(node.children[1]))


def _set_shape(variable: Variable, shape: str) -> None:
    variable.rank = len(_split(shape))
    if shape.endswith("*"):
        variable.attributes.add("assumed-size")


def _split(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part for part in parts if part]
