"""Turns a kernel into machine code with numba. Imported only when the cache has none."""

from collections.abc import Callable
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from papar_flows.api import simd
from papar_flows.api.errors import PaparError

Calls = Callable[[FunctionType], dict[str, FunctionType]]

_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BLOCK = ir.VectorType(_BYTE, 64)
_FREESTANDING = (("_nrt", False), ("error_model", "numpy"))
_RUNTIME_PREFIXES = ("numba_", "NRT_", "Py", "_Py")


def checked(function: FunctionType, calls: Calls) -> Any:
    """The kernel as an ordinary numba function that checks its indexes."""
    return _dispatcher(function, calls, (("boundscheck", True), ("error_model", "numpy")))


def object_code(
    function: FunctionType, calls: Calls, signature: tuple[str, ...], entry: str
) -> bytes:
    """An object file in which ``entry`` is the kernel, with a pointer and a length for each array."""
    compiled = _c_function(_dispatcher(function, calls, _FREESTANDING), signature)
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
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    if any(f.is_declaration and f.name.startswith(_RUNTIME_PREFIXES) for f in module.functions):
        code = function.__code__
        raise PaparError(
            f"{code.co_filename}:{code.co_firstlineno}: the kernel {function.__name__} "
            "allocates or may raise; pass it arrays to fill, and return a status"
        )
    return bytes(machine.emit_object(module))


def _c_function(body: Any, signature: tuple[str, ...]) -> Any:
    scalars = {"int": types.int64, "float": types.float64}
    c_types, numba_types, names, passed = [], [], [], []
    for i, kind in enumerate(signature):
        if kind in scalars:
            c_types.append(scalars[kind])
            numba_types.append(scalars[kind])
            names.append(f"a{i}")
            passed.append(f"a{i}")
        else:
            element = numba.from_dtype(np.dtype(kind))
            c_types += (types.CPointer(element), types.int64)
            numba_types.append(element[::1])
            names += (f"a{i}", f"n{i}")
            passed.append(f"array(a{i}, n{i})")
    body.compile(tuple(numba_types))
    call = f"body({', '.join(passed)})"
    returns_nothing = body.overloads[tuple(numba_types)].signature.return_type == types.none
    statement = f"{call}; return 0" if returns_nothing else f"return {call}"
    scope: dict[str, Any] = {"body": body, "array": intrinsic(_array), "__name__": __name__}
    exec(f"def entry({', '.join(names)}): {statement}", scope)
    return numba.cfunc(types.int64(*c_types), **dict(_FREESTANDING))(scope["entry"])


@cache
def _dispatcher(function: FunctionType, calls: Calls, options: tuple[tuple[str, Any], ...]) -> Any:
    scope = {name: _lowered(value) for name, value in function.__globals__.items()}
    for name, called in calls(function).items():
        scope[name] = _dispatcher(called, calls, options)
    rebound = FunctionType(function.__code__, scope, function.__name__)
    return numba.njit(forceinline=True, **dict(options))(rebound)


def _lowered(value: object) -> object:
    if value is simd:
        return _SIMD
    if isinstance(value, FunctionType) and value.__module__ == simd.__name__:
        return getattr(_SIMD, value.__name__)
    return value


def _array(_: Any, pointer: Any, length: Any) -> Any:
    """``numba.carray``, which itself is not to be had without numba's runtime."""
    kind = pointer.dtype[::1]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size = _INT64(pointer.dtype.bitwidth // 8 if pointer.dtype != types.boolean else 1)
        context.populate_array(
            array, data=args[0], shape=[args[1]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(pointer, types.int64), emit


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


_SIMD = ModuleType("simd")
for _typer in (
    _mask_between,
    _mask_equal,
    _lowest_bit,
    _count_bits,
    _load_word,
    _store_word,
    _copy_bytes,
    _prefetch,
):
    setattr(_SIMD, _typer.__name__.lstrip("_"), intrinsic(_typer))
