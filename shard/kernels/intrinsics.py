"""Which machine operations do kernels need that numba has no spelling for?

Each is a few lines of portable LLVM. None checks bounds.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types

intrinsic = cast(Callable[[Any], Callable[..., Any]], extending.intrinsic)

LANES = 64
_BIT, _SHORT, _WORD = ir.IntType(1), ir.IntType(16), ir.IntType(64)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, to: Any) -> Any:
    """The address of args[0][args[1]], as a pointer to another type."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), to.as_pointer())


@intrinsic
def load_word(_: Any, data: Any, offset: Any) -> Any:
    """The eight bytes at any offset, as a little-endian integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args, _WORD), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def store_word(_: Any, data: Any, offset: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, signature, args, _WORD), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.uint64), generate


@intrinsic
def swap_bytes(_: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.bswap(args[0])


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], _BIT(0))


@intrinsic
def leading_zeros(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctlz(args[0], _BIT(0))


@intrinsic
def lanes_at_least(_: Any, shorts: Any, offset: Any, floor: Any) -> Any:
    """Bit i tells whether the uint16 shorts[offset + i] >= floor, for LANES of them at once."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(_SHORT, LANES)
        values = builder.load(_pointer(context, builder, signature, args, vector), align=2)
        first = builder.insert_element(vector(None), args[2], _WORD(0))
        floors = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.bitcast(builder.icmp_unsigned(">=", values, floors), _WORD)

    return types.uint64(shorts, types.int64, types.uint16), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to load array[offset] into the cache. Harmless past the end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, flag = _pointer(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate
