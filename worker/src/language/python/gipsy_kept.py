"""Large values that many calls share. No call may see what another has done to one.

A call gets a copy, unless the value is immutable or the procedure's source shows that it only looks
things up in it.
"""

from __future__ import annotations

import ast
import functools
from types import CodeType, FunctionType
from typing import Any

from gipsy_copies import Rebuilder, copy, prepare
from gipsy_values import decode

# The depth of a value that has more in it than scalars, lists and dicts.
NOT_PLAIN = -1
EVERY_LEVEL = 1 << 30
# With these names a function can reach its variables, or slice, in ways that its text hides.
INDIRECT = {"locals", "vars", "eval", "exec", "slice", "s_", "_getframe", "currentframe"}


class KeptValue:
    """A value as it was sent, which is decoded when a call first needs it."""

    def __init__(self, frame: bytes, at: int, depth: int) -> None:
        self.frame, self.at, self.depth = frame, at, depth
        self.value: Any = None

    def for_call(self, procedure: object = None, index: int = 0) -> Any:
        """Return the value for an argument of `procedure`, or without one for any use."""
        if self.frame:
            self.value, self.frame = decode(self.frame, self.at)[0], b""
        if self.depth == NOT_PLAIN:
            self.value, self.depth = prepare(self.value)
        if type(self.value) is Rebuilder:
            return self.value.make()
        if self.depth == 0 or self.depth <= levels_only_read(procedure, index):
            return self.value
        return copy(self.value, self.depth)


def levels_only_read(procedure: object, index: int) -> int:
    """Count the levels of lists and dicts in an argument that a procedure cannot change."""
    return analyse(procedure, index) if type(procedure) is FunctionType else 0


@functools.lru_cache(maxsize=256)
def analyse(function: FunctionType, index: int) -> int:
    code = function.__code__
    definition = find_definition(code) if index < code.co_argcount else None
    if definition is None:
        return 0
    nodes = list(ast.walk(definition))
    if any(getattr(node, "id", getattr(node, "attr", "")) in INDIRECT for node in nodes):
        return 0
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    has_len = "len" not in (*function.__globals__, *code.co_varnames, *code.co_cellvars)
    name = code.co_varnames[index]
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return min((levels(use, parents, has_len) for use in uses), default=EVERY_LEVEL)


def find_definition(code: CodeType) -> ast.AST | None:
    try:
        with open(code.co_filename, "rb") as file:
            module = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return None
    for node in ast.walk(module):
        place = (node.name, node.lineno) if isinstance(node, ast.FunctionDef) else None
        if place == (code.co_name, code.co_firstlineno):
            return node
    return None


def levels(use: ast.AST, parents: dict[ast.AST, ast.AST], has_len: bool) -> int:
    """Count the levels of a container that `use` only reads, before it passes a member on."""
    parent = parents[use]
    if isinstance(parent, ast.Subscript) and parent.value is use:
        if not isinstance(parent.ctx, ast.Load):
            return 0
        return 1 + (0 if isinstance(parent.slice, ast.Slice) else levels(parent, parents, has_len))
    if isinstance(parent, ast.Attribute) and parent.attr == "get":
        call = parents[parent]
        is_called = isinstance(call, ast.Call) and call.func is parent
        return 1 + levels(call, parents, has_len) if is_called else 0
    if isinstance(parent, (ast.For, ast.comprehension)) and parent.iter is use:
        return 1
    if isinstance(parent, ast.Compare) and parent.comparators == [use]:
        return EVERY_LEVEL if isinstance(parent.ops[0], (ast.In, ast.NotIn)) else 0
    if isinstance(parent, ast.Call) and isinstance(parent.func, ast.Name):
        return EVERY_LEVEL if has_len and parent.func.id == "len" else 0
    return 0
