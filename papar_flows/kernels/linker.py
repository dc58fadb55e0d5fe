"""Links a kernel's object code into this process, with llvmlite and without numba."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

ENTRY = "papar_kernel"

_RESULTS: dict[str, Any] = {"i": ctypes.c_int64, "u": ctypes.c_uint64, "f": ctypes.c_double}


class ObjectCode(NamedTuple):
    """An object file in which ``ENTRY`` is the kernel, with a pointer and a length for each array."""

    result: str
    """NumPy's letter for the kind of number that it returns."""
    image: bytes


@cache
def target() -> tuple[str, ...]:
    """What machine code is made for. Hosts of several kinds may share one cache."""
    import llvmlite
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten()
    return llvmlite.__version__, binding.get_host_cpu_name(), features


def link(code: ObjectCode, parameters: list[Any], name: str) -> Callable[..., Any]:
    """The kernel as a C function, which stays loaded for good."""
    from llvmlite import binding

    linker, libraries = _linker()
    builder = binding.JITLibraryBuilder().add_object_img(code.image).add_current_process()
    libraries.append(builder.export_symbol(ENTRY).link(linker, f"{name}-{len(libraries)}"))
    return ctypes.CFUNCTYPE(_RESULTS[code.result], *parameters)(libraries[-1][ENTRY])


@cache
def _linker() -> tuple[Any, list[Any]]:
    from llvmlite import binding

    target()
    # JITLink keeps an object's sections together. The default linker maps each on its own, and
    # aborts if large mappings, such as CUDA's, have come to lie between them.
    return binding.create_lljit_compiler(use_jit_link=True), []
