"""Teaches Numba to read a `State`'s fields and call its methods, through one pointer.

`jitclass` cannot be cached on disk and `structref` counts references on every field read, so
this is a small type of our own, built on `numba.extending`.
"""

# mypy: disable-error-code="untyped-decorator, attr-defined"

import hashlib
import operator
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.np import arrayobj

from germane.kernels.jit import Kernel, source_digest

SLOT = ir.IntType(64)
_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


class Field(NamedTuple):
    slot: int
    kind: Any  # a number type, an array's element type, or a State class
    dimensions: int


class StateType(types.Type):
    """Holds only a name, so that Numba's cache index can store it."""


class FieldArray(types.Array):
    """An array that never counts from its end, which spares a test on every index."""

    def __init__(self, element: Any, dimensions: int) -> None:
        super().__init__(element, dimensions, "C", name=f"field({element}, {dimensions})")


extending.register_model(FieldArray)(extending.models.ArrayModel)

_classes: dict[str, type] = {}
_layouts: dict[str, dict[str, Field]] = {}
_methods: set[str] = set()


def register(cls: type, fields: dict[str, Field]) -> StateType:
    """The Numba type of a `State` class."""
    # Compiled code depends on the class's methods, and on the layout of every state inside it.
    methods = [name for name in dir(cls) if isinstance(getattr(cls, name, None), Kernel)]
    layout = [(name, _type_of(field).name) for name, field in fields.items()]
    source = source_digest(cls) if methods else ""
    name = f"{cls.__qualname__}_{hashlib.sha256(f'{source}{layout}'.encode()).hexdigest()[:16]}"
    _classes[name], _layouts[name] = cls, fields
    for method in methods:
        if method not in _methods:
            _methods.add(method)
            _lower_method(method)
    return StateType(name)


def _type_of(field: Field) -> Any:
    if field.dimensions:
        return FieldArray(numba.from_dtype(np.dtype(field.kind)), field.dimensions)
    return _NUMBERS.get(field.kind) or field.kind._numba_type_


def _method(state: StateType, name: str) -> Any:
    method = getattr(_classes[state.name], name, None)
    return types.Dispatcher(method) if isinstance(method, Kernel) else None


@extending.register_model(StateType)
class _PointerModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, state: StateType) -> None:
        super().__init__(manager, state, SLOT.as_pointer())


@extending.unbox(StateType)
def _unbox(state: StateType, address: Any, unboxer: Any) -> Any:
    pointer = unboxer.pyapi.long_as_voidptr(address)
    return extending.NativeValue(unboxer.builder.bitcast(pointer, SLOT.as_pointer()))


@extending.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> Any:
        if field := _layouts[state.name].get(name):
            return _type_of(field)
        if (method := _method(state, name)) is None:
            return None

        class Call(templates.AbstractTemplate):  # type: ignore[misc]
            key = (StateType, name)

            def generic(self, arguments: Any, keywords: Any) -> Any:
                plain = tuple(types.unliteral(argument) for argument in arguments)
                return method.get_call_type(self.context, (state, *plain), keywords).as_method()

        return types.BoundFunction(Call, state)


def _lower_method(name: str) -> None:
    @extending.lower_builtin((StateType, name), StateType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = context.get_function(_method(signature.args[0], name), signature)
        context.add_linking_libs(getattr(function, "libs", ()))
        return function(builder, arguments)


def _slot(builder: Any, state: Any, index: int, holding: Any) -> Any:
    return builder.bitcast(builder.gep(state, [SLOT(index)]), holding.as_pointer())


def _load_fixed(builder: Any, state: Any, index: int, holding: Any) -> Any:
    """Read a slot that only Python writes, telling LLVM that it may hoist the read."""
    value = builder.load(_slot(builder, state, index, holding))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@extending.lower_getattr_generic(StateType)
def _get(context: Any, builder: Any, state_type: StateType, state: Any, name: str) -> Any:
    field = _layouts[state_type.name][name]
    kind = _type_of(field)
    if field.kind in _NUMBERS:
        return context.unpack_value(
            builder, kind, _slot(builder, state, field.slot, context.get_data_type(kind))
        )
    if not field.dimensions:
        return _load_fixed(builder, state, field.slot, SLOT.as_pointer())
    array = context.make_array(kind)(context, builder)
    shape = [_load_fixed(builder, state, field.slot + 1 + i, SLOT) for i in range(kind.ndim)]
    strides = [SLOT(np.dtype(field.kind).itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    context.populate_array(
        array,
        data=_load_fixed(builder, state, field.slot, array.data.type),
        shape=cgutils.pack_array(builder, shape),
        strides=cgutils.pack_array(builder, strides),
        itemsize=strides[-1],
        meminfo=None,
    )
    return array._getvalue()


@extending.lower_setattr_generic(StateType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (state_type, value_type), (state, value) = signature.args, arguments
    field = _layouts[state_type.name][name]
    if field.kind not in _NUMBERS:
        raise TypeError(f"compiled code cannot replace {name}")
    kind = _NUMBERS[field.kind]
    slot = _slot(builder, state, field.slot, context.get_data_type(kind))
    context.pack_value(builder, kind, context.cast(builder, value, value_type, kind), slot)


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(part) for part in index])
    return types.uintp if isinstance(index, types.Integer) else index


def _lower_indexing(operation: Any, kind: Any, usual: Any, *value: Any) -> None:
    @extending.lower_builtin(operation, FieldArray, kind, *value)
    def index(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (array, given, *rest), plain = signature.args, _unsigned(signature.args[1])
        converted = context.cast(builder, arguments[1], given, plain)
        signature = signature.replace(args=(array, plain, *rest))
        return usual(context, builder, signature, (arguments[0], converted, *arguments[2:]))


_lower_indexing(operator.getitem, types.Integer, arrayobj.getitem_arraynd_intp)
_lower_indexing(operator.getitem, types.BaseTuple, arrayobj.getitem_array_tuple)
_lower_indexing(operator.setitem, types.Integer, arrayobj.setitem_array, types.Any)
_lower_indexing(operator.setitem, types.BaseTuple, arrayobj.setitem_array, types.Any)
