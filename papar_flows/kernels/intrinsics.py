"""The functions of ``simd`` as LLVM instructions."""

from types import FunctionType, ModuleType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from papar_flows.kernels import simd

_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BLOCK = ir.VectorType(_BYTE, 64)


def lowered(value: object) -> object:
    """What compiled code uses in place of ``value``."""
    if value is simd:
        return _SIMD
    if isinstance(value, FunctionType) and value.__module__ == simd.__name__:
        return getattr(_SIMD, value.__name__)
    return value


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
