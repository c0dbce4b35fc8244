"""Records: named arrays and numbers that kernels reach through one pointer.

Every record is a plain pointer at the machine level. That lets the engine, compiled once, call the
kernels of any block by address, with no Python between passes and no recompiling per model.
"""

import ctypes
import math
import sys
from functools import cache
from pathlib import Path
from struct import pack, unpack
from typing import (
    Any,
    ClassVar,
    Self,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from llvmlite import ir
from numba import from_dtype
from numba.core import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model
from numba.np.arrayobj import populate_array

from latentia.arrays import Array
from latentia.numerics.lanes import padded
from latentia.numerics.primitives import primitive

_WORD, _INT, _FLOAT = ir.IntType(64), types.int64, types.float64
_CACHE_LINE = 64
_HEADER, _read_word = object.__basicsize__, ctypes.c_size_t.from_address


def address_of(array: Array) -> int:
    """Where an array's first element lies in memory.

    NumPy's C interface puts that pointer right after the object's header. Reading it there is ten
    times as fast as `array.ctypes.data`, and a small fit asks some hundreds of times.
    """
    return _read_word(id(array) + _HEADER).value


def _on_cache_line(buffer: Array, shape: tuple[int, ...]) -> Array:
    return np.ndarray(shape, buffer.dtype, buffer, -address_of(buffer) % _CACHE_LINE)


def aligned(*shape: int, dtype: Any = np.float64) -> Array:
    """Zeros that start on a cache line, so that vector loads do not straddle two."""
    return _on_cache_line(np.zeros(math.prod(shape) + _CACHE_LINE // 2, dtype), shape)


def unfilled(*shape: int, dtype: Any = np.float64) -> Array:
    """The same, for a large array of which every element is about to be written."""
    return _on_cache_line(np.empty(math.prod(shape) + _CACHE_LINE // 2, dtype), shape)


def with_room(values: Array) -> Array:
    """A float copy whose last axis has room for whole vectors."""
    out = aligned(*values.shape[:-1], padded(values.shape[-1]))
    out[..., : values.shape[-1]] = values
    return out


@dataclass_transform(kw_only_default=True)
class Record:
    """Base of records. Annotate fields with `int`, `float`, an array type of `latentia.arrays`,
    another record or `tuple[SomeRecord, ...]`.

    A subclass appends its fields, so kernels written for the base serve it too.
    Kernels may assign to numbers and into arrays; Python sees the arrays change but not the
    numbers. `scratch` names the float arrays that kernels write, of which each thread gets its own.
    """

    scratch: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(fields)
        words: list[int] = []
        self._held: list[Array] = []
        for name, kind, dtype in _fields(cast(type, type(self))):
            value = fields[name]
            if dtype is not None:
                if type(value) is tuple:
                    value = np.array([record.address for record in value], dtype)
                    self._held.append(value)
                if value.dtype != dtype or value.ndim != kind.ndim or not value.flags.c_contiguous:
                    raise TypeError(f"{type(self).__name__}.{name} must be {kind}")
                words.append(address_of(value))
                words += value.shape
            elif kind is _INT:
                words.append(value)
            elif kind is _FLOAT:
                words += unpack("q", pack("d", value))
            else:
                words.append(value.address)
        self._words = np.array(words, np.int64)
        self.address = address_of(self._words)

    def fork(self) -> Self:
        """A copy for another thread: the same data, fresh scratch."""
        fields = {name: getattr(self, name) for name, _, _ in _fields(cast(type, type(self)))}
        for name, value in fields.items():
            if name in self.scratch:
                fields[name] = aligned(*value.shape, dtype=value.dtype)
            elif isinstance(value, Record):
                fields[name] = value.fork()
            elif isinstance(value, tuple):
                fields[name] = tuple(record.fork() for record in value)
        return type(self)(**fields)

    @classmethod
    def converted(cls, record: "Record") -> Self:
        """A record with the same fields, sharing all but the arrays whose type differs here."""
        fields = {}
        for name, _, dtype in _fields(cast(type, cls)):
            fields[name] = value = getattr(record, name)
            if isinstance(value, np.ndarray) and value.dtype != dtype:
                if name in cls.scratch:
                    fields[name] = aligned(*value.shape, dtype=dtype)
                else:
                    fields[name] = unfilled(*value.shape, dtype=dtype)
                    fields[name][...] = value
        return cls(**fields)

    def __reduce__(self) -> Any:
        raise TypeError("a record holds addresses and cannot leave its process; send the sample")


class _RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, record: type[Record]) -> None:
        self.layout: dict[str, tuple[Any, int]] = {}
        word = 0
        for name, kind, _ in _fields(cast(type, record)):
            self.layout[name] = (kind, word)
            word += 1 + getattr(kind, "ndim", 0)
        # Numba's cache watches only a kernel's own file. With these stamps in the signature, it
        # also notices edits to this package and to the helpers that live beside a record.
        source = Path(str(sys.modules[record.__module__].__file__))
        self.stamp = (record.__qualname__, source.stat().st_mtime_ns, _package_stamp())
        super().__init__(record.__name__)

    @property
    def key(self) -> Any:
        return self.stamp, tuple(self.layout.items())


@cache
def _package_stamp() -> int:
    return max(path.stat().st_mtime_ns for path in Path(__file__).parent.glob("*.py"))


@cache
def numba_type(hint: Any) -> Any:
    """The Numba type that an annotation stands for."""
    if hint in (int, float):
        return types.int64 if hint is int else types.float64
    if get_origin(hint) is tuple:
        return types.Array(numba_type(get_args(hint)[0]), 1, "C")
    if isinstance(hint, type) and issubclass(hint, Record):
        return _RecordType(hint)
    dtype, rank = hint.__metadata__
    return types.Array(from_dtype(np.dtype(dtype)), rank, "C")


@cache
def _fields(record: Any) -> list[tuple[str, Any, Any]]:
    """Name, Numba type and, for arrays, NumPy element type of each field."""
    hints = get_type_hints(record, include_extras=True)
    return [
        (name, numba_type(hint), _element_type(hint))
        for name, hint in hints.items()
        if name != "scratch"
    ]


def _element_type(hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return np.dtype(np.int64)
    return np.dtype(hint.__metadata__[0]) if hasattr(hint, "__metadata__") else None


class _RecordModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _RecordType

    def generic_resolve(self, record: Any, name: str) -> Any:
        return record.layout[name][0] if name in record.layout else None


def _field_pointer(builder: Any, record: Any, word: int, held: Any) -> Any:
    return builder.bitcast(builder.gep(record, [_WORD(word)]), held.as_pointer())


def _get_field(context: Any, builder: Any, record_type: Any, record: Any, name: str) -> Any:
    kind, word = record_type.layout[name]
    if not isinstance(kind, types.Array):
        return builder.load(_field_pointer(builder, record, word, context.get_value_type(kind)))
    shape = [builder.load(builder.gep(record, [_WORD(word + 1 + i)])) for i in range(kind.ndim)]
    pointer = context.get_data_type(kind.dtype).as_pointer()
    data = builder.load(_field_pointer(builder, record, word, pointer))
    return _borrowed_array(context, builder, kind, data, shape)


def _borrowed_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@primitive(lambda array, at, *shape: types.Array(array.dtype, len(shape), "C"))
def view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`view(array, at, *shape)`: a record's array from its flat position `at` on, in this shape."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start = builder.gep(data, [values[1]])
    return _borrowed_array(context, builder, signature.return_type, start, list(values[2:]))


@primitive(lambda address, length: types.Array(_FLOAT, 1, "C"))
def vector_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`vector_at(address, length)`: doubles that the caller keeps alive."""
    data = builder.inttoptr(values[0], context.get_data_type(_FLOAT).as_pointer())
    return _borrowed_array(context, builder, signature.return_type, data, [values[1]])


def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, word = signature.args[0].layout[name]
    value = context.cast(builder, values[1], signature.args[1], kind)
    builder.store(value, _field_pointer(builder, values[0], word, value.type))


register_model(_RecordType)(_RecordModel)
infer_getattr(_Attributes)
lower_getattr_generic(_RecordType)(_get_field)
lower_setattr_generic(_RecordType)(_set_field)
