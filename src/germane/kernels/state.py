"""`State`: named arrays and numbers that Python and compiled code share.

A state keeps a small table of slots: one for each number or nested state, and the address and
shape of each array. Compiled code is handed a pointer to that table, so a call costs the same
however many arrays the state has. `lowering` teaches Numba to read it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from germane.kernels.lowering import Field, register

Element = TypeVar("Element", bound=np.generic)
Vector: TypeAlias = np.ndarray[tuple[int], np.dtype[Element]]
Matrix: TypeAlias = np.ndarray[tuple[int, int], np.dtype[Element]]
Cube: TypeAlias = np.ndarray[tuple[int, int, int], np.dtype[Element]]
AnyArray: TypeAlias = np.ndarray[Any, Any]

CACHE_LINE = 64


class State:
    """Subclass it, annotate the fields and mark compiled methods with `@kernel`.

    A field is an `int`, `float` or `bool` (zero, unless the class gives a default), a `Vector`,
    `Matrix` or `Cube`, or another state. Compiled code may set numbers and array elements; only
    Python may replace an array or a nested state, and must set each before compiled code runs.
    """

    _fields: ClassVar[dict[str, Field]]
    _defaults: ClassVar[dict[str, Any]]
    _numba_type_: ClassVar[Any]
    _slots: Any
    _address: int

    def __init_subclass__(cls) -> None:
        cls._fields = {}
        given = {name: vars(cls)[name] for name in cls.__annotations__ if name in vars(cls)}
        cls._defaults = getattr(cls, "_defaults", {}) | given
        slot = 0
        for name, hint in get_type_hints(cls).items():
            if not name.startswith("_"):
                field = cls._fields[name] = _field(hint, slot)
                setattr(cls, name, _Attribute(name, field))
                slot += 1 + field.dimensions
        cls._numba_type_ = register(cls, cls._fields)

    def __new__(cls, *_: Any, **__: Any) -> Self:
        state = super().__new__(cls)
        slots = np.zeros(sum(1 + field.dimensions for field in cls._fields.values()), np.int64)
        state._slots = {int: slots.data, bool: slots.data, float: slots.view(np.float64).data}
        state._address = slots.ctypes.data
        for name, value in cls._defaults.items():
            setattr(state, name, value)
        return state

    def __reduce__(self) -> Any:
        # The slots hold addresses, so a copy has to be rebuilt field by field.
        return _rebuild, (type(self), {name: getattr(self, name) for name in self._fields})

    def cell(self, name: str) -> Any:
        """A one-element view of a number field. Reading it is several times faster."""
        slot, kind, _ = self._fields[name]
        return self._slots[kind][slot : slot + 1]

    def arrays(self) -> dict[str, AnyArray]:
        """Everything learned, by dotted name. The arrays are the state's own, not copies."""
        return {path: np.asarray(getattr(owner, name)) for path, owner, name in self._leaves("")}

    def absorb(self, arrays: Mapping[str, AnyArray]) -> None:
        """Take over another state's `arrays`. Where ours is larger, theirs fills its corner."""
        for path, owner, name in self._leaves(""):
            ours, theirs = getattr(owner, name), arrays[path]
            if not isinstance(ours, np.ndarray):
                setattr(owner, name, theirs.item())
                continue
            shape = tuple(map(max, ours.shape, theirs.shape))
            if shape != ours.shape:
                ours = enlarged(ours, shape)
                setattr(owner, name, ours)
            ours[tuple(map(slice, theirs.shape))] = theirs

    def _leaves(self, prefix: str) -> Iterator[tuple[str, "State", str]]:
        for name in self._fields:
            value = getattr(self, name)
            if not isinstance(value, State):
                yield prefix + name, self, name
            elif not isinstance(value, Scratch):
                yield from value._leaves(f"{prefix}{name}.")


def zeros(shape: int | tuple[int, ...], dtype: type[Element]) -> np.ndarray[Any, np.dtype[Element]]:
    """Like `np.zeros`, but starting on a cache line, so that vector loads do not straddle two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def enlarged(array: AnyArray, shape: tuple[int, ...]) -> AnyArray:
    """A copy of `array`, padded with zeros to `shape`."""
    larger = zeros(shape, array.dtype.type)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def _field(hint: Any, slot: int) -> Field:
    if get_origin(hint) is np.ndarray:
        shape, dtype = get_args(hint)
        return Field(slot, get_args(dtype)[0], len(get_args(shape)))
    return Field(slot, hint, 0)


def _rebuild(cls: type[State], fields: dict[str, Any]) -> State:
    state = cls.__new__(cls)
    for name, value in fields.items():
        setattr(state, name, value)
    return state


@dataclass(slots=True)
class _Attribute:
    """Python's access to one field. Arrays and states are also held, to keep them alive."""

    name: str
    field: Field

    def __get__(self, state: State | None, owner: type) -> Any:
        if state is None:
            return self
        kind = self.field.kind
        if kind in state._slots:
            return kind(state._slots[kind][self.field.slot])
        return state.__dict__[self.name]

    def __set__(self, state: State, value: Any) -> None:
        slot, kind, dimensions = self.field
        if kind in state._slots:
            state._slots[kind][slot] = kind(value)
            return
        if not dimensions:
            if type(value) is not kind:
                raise TypeError(f"{self.name} must be exactly a {kind.__name__}")
            state._slots[int][slot] = value._address
        else:
            if (value.dtype, value.ndim, value.flags.c_contiguous) != (kind, dimensions, True):
                raise TypeError(f"{self.name} must be a contiguous {dimensions}-d {kind} array")
            for offset, number in enumerate((value.ctypes.data, *value.shape)):
                state._slots[int][slot + offset] = number
        state.__dict__[self.name] = value


class Scratch(State):
    """Working memory or settings. Nested in a state, it is neither saved nor absorbed."""
