"""Compile functions of records: on first use, cached on disk, and run without the GIL."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast, get_type_hints

from llvmlite import ir
from numba import cfunc
from numba.core import types
from numba.extending import register_jitable

from latentia.numerics.primitives import primitive
from latentia.numerics.records import Record, numba_type

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-add is the only liberty taken with arithmetic: NaN and -inf carry meaning here.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_COMPILING = threading.Lock()


class Kernel:
    """A function of records, ints and floats that returns an int.

    Python calls it directly; other kernels call it with `invoke(address, ...)`.
    """

    def __init__(self, function: Callable[..., int], record: type[Record] | None = None) -> None:
        self._function, self._record = function, record
        self._compiled: Any = None
        self.__doc__ = function.__doc__

    def on(self, record: type[Record]) -> "Kernel":
        """The same function, compiled for another kind of record as its first argument."""
        return Kernel(self._function, record)

    @property
    def address(self) -> int:
        """The entry point of the machine code."""
        if self._compiled is None:
            with _COMPILING:
                self._compile()
        return int(self._compiled.address)

    def _compile(self) -> None:
        if self._compiled is not None:
            return
        hints = [hint for name, hint in get_type_hints(self._function).items() if name != "return"]
        hints[0] = self._record or hints[0]
        signature = types.int64(*map(numba_type, hints))
        compiled = cfunc(signature, cache=True, **_OPTIONS)(self._function)
        c_types = [ctypes.c_double if hint is float else ctypes.c_int64 for hint in hints]
        self._call = ctypes.CFUNCTYPE(ctypes.c_int64, *c_types)(compiled.address)
        self._compiled = compiled

    def __call__(self, *args: Record | int | float) -> int:
        _ = self.address
        return int(self._call(*[arg.address if isinstance(arg, Record) else arg for arg in args]))


def helper(function: F) -> F:
    """Mark a function that kernels call. It is compiled into each of them."""
    return cast(F, register_jitable(**_OPTIONS)(function))


@primitive(lambda *args: types.int64)
def invoke(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`invoke(address, *args)` calls a kernel. Records may be given by their addresses."""
    address, *args = values
    kind = ir.FunctionType(ir.IntType(64), [arg.type for arg in args])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), args)


@primitive(lambda counter: types.int64)
def take_ticket(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`take_ticket(counter)` returns `counter[0]` and adds one to it, safely across threads."""
    counter = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.atomic_rmw("add", counter.data, ir.IntType(64)(1), "monotonic")
