"""Turns a user's generator into a function that a GPU can run, with its lines where they were.

``yield a, b`` becomes ``_at = _emit(_out, _at, _end, a, b)``. What ``_emit`` is makes the function
the count pass or the emit pass, so nobody has to write the former.
"""

import ast
import inspect
from collections.abc import Collection, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from papar_flows.api import Array, ConfigError


def append(more: Array | bytes) -> None:
    """In ``map`` or ``reduce``: lengthen the last string of the pair that was yielded last."""
    raise NotImplementedError("append works only in a compiled map or reduce")


def source_location(function: FunctionType, line: int | None = None) -> str:
    """``file:line``, by default of the definition."""
    return f"{function.__code__.co_filename}:{line or function.__code__.co_firstlineno}"


def parameters_of(function: FunctionType) -> list[str]:
    """The names after ``self``."""
    return list(function.__code__.co_varnames[1 : function.__code__.co_argcount])


def nth(strings: str, index: str) -> str:
    """The expression for one of ``Strings``. Without numba's runtime no function can return it."""
    return f"{strings}.data[{strings}.starts[{index}] : {strings}.ends[{index}]]"


def rewritten(
    function: FunctionType,
    fields: Collection[str],
    lists: Collection[str],
    bound: Mapping[str, Any],
) -> FunctionType:
    """The function with three more parameters, returning ``_at``, and with the globals ``bound``.

    It yields ``fields``. The parameters ``lists`` are ``Strings``, which it treats as lists.
    """
    try:
        lines, first = inspect.getsourcelines(function)
    except OSError:
        raise ConfigError(
            f"{source_location(function)}: the function's source must be in a file"
        ) from None
    indented = lines[0][0].isspace()
    module = ast.parse("if 1:\n" * indented + "".join(lines))
    ast.increment_lineno(module, first - 1 - indented)
    definition = next(node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    if not inspect.isgeneratorfunction(function):
        raise ConfigError(f"{source_location(function)}: {function.__name__} must yield its pairs")
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    scope = {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}, **bound}
    rewriter = _Rewriter(function, fields, lists, scope)
    ending = ast.copy_location(ast.Return(), definition.body[-1])
    definition.body = [rewriter.visit(statement) for statement in (*definition.body, ending)]
    names = [argument.arg for argument in definition.args.args] + ["_out", "_at", "_end"]
    definition.args = ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])
    definition.decorator_list, definition.returns = [], None
    # Under its own name it might hide a global that it calls.
    definition.name = f"_{definition.name}_pass"
    module.body = [definition]
    exec(compile(ast.fix_missing_locations(module), function.__code__.co_filename, "exec"), scope)
    compiled: FunctionType = scope[definition.name]
    return compiled


class _Rewriter(ast.NodeTransformer):
    def __init__(
        self,
        function: FunctionType,
        fields: Collection[str],
        lists: Collection[str],
        scope: dict[str, Any],
    ) -> None:
        self._function, self._fields, self._lists, self._scope = function, fields, lists, scope

    def visit_Expr(self, node: ast.Expr) -> Any:
        value = node.value
        if isinstance(value, ast.Yield) and value.value:
            parts = value.value.elts if isinstance(value.value, ast.Tuple) else [value.value]
            if len(parts) != len(self._fields):
                declared = ", ".join(self._fields)
                raise self._error(
                    node, f"this yields {len(parts)} values, but a pair has {declared}"
                )
            return self._advance(node, "_emit", parts)
        if isinstance(value, ast.Call) and self._global(value.func) is append:
            if "_append" not in self._scope:
                raise self._error(node, "a pair has no bytes to append to")
            return self._advance(node, "_append", value.args)
        return self.generic_visit(node)

    def visit_Yield(self, node: ast.Yield | ast.YieldFrom) -> Any:
        raise self._error(node, "yield a pair in a statement of its own")

    def visit_YieldFrom(self, node: ast.YieldFrom) -> Any:
        return self.visit_Yield(node)

    def visit_Return(self, node: ast.Return) -> Any:
        if node.value:
            raise self._error(node, "yield the pairs, rather than returning them")
        return ast.copy_location(ast.Return(_name("_at")), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        raise self._error(node, "define this function outside the class")

    def visit_Constant(self, node: ast.Constant) -> Any:
        if not isinstance(node.value, bytes):
            return node
        name = f"_bytes_{node.value.hex()}"
        self._scope[name] = np.frombuffer(node.value, np.uint8).copy()
        return ast.copy_location(_name(name), node)

    def visit_Call(self, node: ast.Call) -> Any:
        if ast.unparse(node.func) == "len" and node.args and self._is_list(node.args[0]):
            node.args = [ast.Attribute(node.args[0], "starts", ast.Load())]
            return node
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if self._is_list(node.value) and not isinstance(node.slice, ast.Slice):
            text = nth(ast.unparse(node.value), ast.unparse(self.visit(node.slice)))
            taken = ast.parse(text, mode="eval").body
            for part in ast.walk(taken):
                ast.copy_location(part, node)
            return taken
        return self.generic_visit(node)

    def visit_For(self, node: ast.For) -> Any:
        if self._is_list(node.iter):
            index = f"_index_{node.lineno}"
            taken = ast.Assign([node.target], ast.Subscript(node.iter, _name(index), ast.Load()))
            node.body.insert(0, ast.fix_missing_locations(ast.copy_location(taken, node)))
            node.target, node.iter = (
                ast.Name(index, ast.Store()),
                _call("range", _call("len", node.iter)),
            )
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> Any:
        if self._is_list(node):
            raise self._error(
                node, f"{node.id} is a list of strings: use for, len or an index on it"
            )
        return node

    def _is_list(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._lists

    def _global(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self._global(node.value), node.attr, None)
        return self._scope.get(node.id) if isinstance(node, ast.Name) else None

    def _advance(self, node: ast.stmt, function: str, parts: list[ast.expr]) -> ast.stmt:
        call = _call(function, *map(_name, ("_out", "_at", "_end")), *map(self.visit, parts))
        return ast.copy_location(ast.Assign([ast.Name("_at", ast.Store())], call), node)

    def _error(self, node: ast.stmt | ast.expr, cause: str) -> ConfigError:
        return ConfigError(f"{source_location(self._function, node.lineno)}: {cause}")


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(_name(function), list(arguments), [])
