"""Turns a kernel into machine code with numba. Imported only when the cache has none."""

from collections import namedtuple
from collections.abc import Iterator
from functools import cache
from itertools import count
from math import prod
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from papar_flows.api import callgraph, simd

_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BLOCK = ir.VectorType(_BYTE, 64)
_FREESTANDING = (("_nrt", False), ("error_model", "numpy"))
_RUNTIME_PREFIXES = ("numba_", "NRT_", "Py", "_Py")


def run_checked(function: FunctionType, args: tuple[Any, ...]) -> Any:
    """Call the kernel as an ordinary numba function that checks its indexes."""
    dispatcher = _dispatcher(function, (("boundscheck", True), ("error_model", "numpy")))
    with callgraph.blaming(function, "numba"):
        dispatcher.compile(tuple(map(numba.typeof, args)))
    return dispatcher(*args)


def object_code(function: FunctionType, signature: tuple[Any, ...], entry: str) -> bytes:
    """An object file in which ``entry`` is the kernel, with a pointer and a length for each array."""
    with callgraph.blaming(function, "numba"):
        compiled = _c_function(_dispatcher(function, _FREESTANDING), signature)
    module = binding.parse_assembly(compiled.inspect_llvm())
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name == compiled.native_name:
            symbol.name = entry
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    machine = binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=3,
        reloc="pic",
        codemodel="small",
    )
    tuning = binding.create_pipeline_tuning_options(3)
    tuning.slp_vectorization = True
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if any(f.is_declaration and f.name.startswith(_RUNTIME_PREFIXES) for f in module.functions):
        raise callgraph.needs_runtime(function)
    return bytes(machine.emit_object(module))


def _c_function(body: Any, signature: tuple[Any, ...]) -> Any:
    scope: dict[str, Any] = {"body": body, "__name__": __name__}
    parameters: dict[str, Any] = {}
    passed, numba_types = _arguments(signature, scope, parameters, count())
    body.compile(numba_types)
    returns_nothing = body.overloads[numba_types].signature.return_type == types.none
    statement = f"body({passed}); return 0" if returns_nothing else f"return body({passed})"
    exec(f"def entry({', '.join(parameters)}): {statement}", scope)
    return numba.cfunc(types.int64(*parameters.values()), **dict(_FREESTANDING))(scope["entry"])


def _arguments(
    signature: tuple[Any, ...], scope: dict[str, Any], c: dict[str, Any], numbers: Iterator[int]
) -> tuple[str, tuple[Any, ...]]:
    """The expressions that make the arguments from the C parameters ``c``, and their types."""
    passed, kinds = [], []
    for kind, i in zip(signature, numbers, strict=False):
        if isinstance(kind, str):
            c[f"a{i}"] = types.int64 if kind == "int" else types.float64
            passed.append(f"a{i}")
            kinds.append(c[f"a{i}"])
        elif len(kind) == 2:
            element = numba.from_dtype(np.dtype(kind[0]))
            c[f"a{i}"], c[f"n{i}"] = types.CPointer(element), types.int64
            scope[f"make{i}"] = _array_maker(kind[1])
            passed.append(f"make{i}(a{i}, n{i})")
            kinds.append(types.Array(element, 1 + len(kind[1]), "C"))
        else:
            scope[f"make{i}"] = _named_tuple(*kind[:2])
            inner, members = _arguments(kind[2], scope, c, numbers)
            passed.append(f"make{i}({inner})")
            kinds.append(types.BaseTuple.from_types(members, scope[f"make{i}"]))
    return ", ".join(passed), tuple(kinds)


_named_tuple = cache(namedtuple)


@cache
def _dispatcher(function: FunctionType, options: tuple[tuple[str, Any], ...]) -> Any:
    return callgraph.compiled(function, numba.njit(forceinline=True, **dict(options)), _lowered)


def _lowered(value: object) -> object:
    if value is simd:
        return _SIMD
    if isinstance(value, FunctionType) and value.__module__ == simd.__name__:
        return getattr(_SIMD, value.__name__)
    return value


@cache
def _array_maker(row: tuple[int, ...]) -> Any:
    """``numba.carray``, which needs numba's runtime. A row's shape is a constant, so loops unroll."""

    def typer(_: Any, pointer: Any, length: Any) -> Any:
        kind = types.Array(pointer.dtype, 1 + len(row), "C")
        size = pointer.dtype.bitwidth // 8 if pointer.dtype != types.boolean else 1

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            array = context.make_array(kind)(context, builder)
            context.populate_array(
                array,
                data=args[0],
                shape=[args[1], *map(_INT64, row)],
                strides=[_INT64(size * prod(row[i:])) for i in range(kind.ndim)],
                itemsize=_INT64(size),
                meminfo=None,
            )
            return array._getvalue()

        return kind(pointer, types.int64), emit

    return intrinsic(typer)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _load(context: Any, builder: Any, kind: Any, array: Any, at: Any, as_type: Any) -> Any:
    address = _address(context, builder, kind, array, at)
    return builder.load(builder.bitcast(address, as_type.as_pointer()), align=1)


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_BLOCK(ir.Undefined), builder.trunc(value, _BYTE), _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, 64)(None))


def _mask_between(_: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        block = _load(context, builder, data, args[0], args[1], _BLOCK)
        above = builder.sub(block, _splat(builder, args[2]))
        width = _splat(builder, builder.sub(args[3], args[2]))
        return builder.bitcast(builder.icmp_unsigned("<=", above, width), _INT64)

    return types.int64(data, types.int64, types.int64, types.int64), emit


def _mask_equal(_: Any, data: Any, at: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        block = _load(context, builder, data, args[0], args[1], _BLOCK)
        return builder.bitcast(builder.icmp_unsigned("==", block, _splat(builder, args[2])), _INT64)

    return types.int64(data, types.int64, types.int64), emit


def _lowest_bit(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def _count_bits(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


def _load_word(_: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load(context, builder, data, args[0], args[1], _INT64)

    return types.uint64(data, types.int64), emit


def _store_word(_: Any, data: Any, at: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, data, args[0], args[1])
        builder.store(args[2], builder.bitcast(address, _INT64.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, types.uint64), emit


def _copy_bytes(_: Any, target: Any, to: Any, source: Any, at: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        destination = _address(context, builder, target, args[0], args[1])
        origin = _address(context, builder, source, args[2], args[3])
        cgutils.raw_memcpy(builder, destination, origin, args[4], 1)
        return context.get_dummy_value()

    return types.none(target, types.int64, source, types.int64, types.int64), emit


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = _INT32(0), _INT32(3), _INT32(1)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(fetch, [pointer, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


def _has_slack(_: Any, data: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if data.dtype != types.uint8 or data.layout != "C":
            return cgutils.false_bit
        # The page of the first byte is mapped, if there is such a byte.
        array = context.make_array(data)(context, builder, args[0])
        within = builder.and_(builder.ptrtoint(array.data, _INT64), _INT64(4095))
        filled = builder.icmp_signed(">", array.nitems, _INT64(0))
        return builder.and_(filled, builder.icmp_unsigned("<=", within, _INT64(4096 - 16)))

    return types.boolean(data), emit


_SIMD = ModuleType("simd")
vars(_SIMD)["PRESENT"] = True
for _typer in (
    _mask_between,
    _mask_equal,
    _lowest_bit,
    _count_bits,
    _load_word,
    _store_word,
    _copy_bytes,
    _prefetch,
    _has_slack,
):
    setattr(_SIMD, _typer.__name__.lstrip("_"), intrinsic(_typer))
