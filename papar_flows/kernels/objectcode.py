"""Makes an object file of a kernel. This leans on numba's internals, so its version is capped."""

from collections import namedtuple
from collections.abc import Iterator
from functools import cache
from itertools import count
from math import prod
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from papar_flows.kernels import diagnostics, jit
from papar_flows.kernels.linker import ENTRY, ObjectCode

_INT64 = ir.IntType(64)
_SCALARS = {"int": types.int64, "uint": types.uint64, "float": types.float64}
_RUNTIME_PREFIXES = ("numba_", "NRT_", "Py", "_Py")


def compile_kernel(function: FunctionType, signature: tuple[Any, ...]) -> ObjectCode:
    """The kernel's code. A ``ConfigError`` is the kernel's fault, and any other exception ours."""
    compiled, result = _c_function(function, signature)
    module = binding.parse_assembly(compiled.inspect_llvm())
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name == compiled.native_name:
            symbol.name = ENTRY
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
        raise diagnostics.needs_runtime(function)
    return ObjectCode(result[0], bytes(machine.emit_object(module)))


def _c_function(function: FunctionType, signature: tuple[Any, ...]) -> tuple[Any, str]:
    """The kernel behind a C signature, and which of ``_SCALARS`` it returns."""
    body = jit.dispatcher(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    scope: dict[str, Any] = {"body": body, "__name__": __name__}
    parameters: dict[str, Any] = {}
    passed, numba_types = _arguments(signature, scope, parameters, count())
    with diagnostics.compile_errors(function, "numba", NumbaError):
        body.compile(numba_types)
    returned = body.overloads[numba_types].signature.return_type
    if not isinstance(
        returned, types.Integer | types.Float | types.Boolean | types.IntEnumMember | types.NoneType
    ):
        raise diagnostics.bad_result(function, str(returned))
    result = "uint" if returned == types.uint64 else "int"
    result = "float" if isinstance(returned, types.Float) else result
    statement = f"body({passed}); return 0" if returned == types.none else f"return body({passed})"
    exec(f"def entry({', '.join(parameters)}): {statement}", scope)
    c_signature = _SCALARS[result](*parameters.values())
    return numba.cfunc(c_signature, _nrt=False, error_model="numpy")(scope["entry"]), result


def _arguments(
    signature: tuple[Any, ...], scope: dict[str, Any], c: dict[str, Any], numbers: Iterator[int]
) -> tuple[str, tuple[Any, ...]]:
    """The expressions that make the arguments from the C parameters ``c``, and their types."""
    passed, kinds = [], []
    for kind, i in zip(signature, numbers, strict=False):
        if isinstance(kind, str):
            c[f"a{i}"] = _SCALARS[kind]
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
