"""Sets as 64-bit words, with the machine operations that Numba has no spelling for.

LLVM lowers these for any processor, with vector instructions where it has them.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


def packed(rows: np.ndarray) -> np.ndarray:
    """Each row of booleans as words, the first in the lowest bit."""
    octets = np.zeros((len(rows), -(-rows.shape[1] // 64) * 8), np.uint8)
    octets[:, : -(-rows.shape[1] // 8)] = np.packbits(rows, axis=1, bitorder="little")
    return octets.view("<i8")


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line. Vectors that straddle two lines cost twice as much."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    octets = np.zeros(size + 64, np.uint8)
    return octets[-octets.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 64)(None), value, _INT32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT32, 64)(None))


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.void(array, types.int64), generate


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    """How many bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic
def add_where(_: Any, totals: Any, index: Any, bits: Any, amount: Any) -> Any:
    """`totals[index + i] += amount` for each set bit i, at once. The totals are float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(ir.DoubleType(), 64)
        address = _address(context, builder, signature, arguments, lanes)
        amounts = _repeated(builder, arguments[3])
        chosen = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64))
        before = builder.load(address, align=8)
        builder.store(
            builder.select(chosen, builder.fadd(before, amounts), before), address, align=8
        )

    return types.void(totals, types.int64, types.int64, types.float64), generate


@intrinsic
def bits_reaching(_: Any, counts: Any, index: Any, least: Any) -> Any:
    """The word whose bit i says whether `counts[index + i] >= least`. The counts are int32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(_INT32, 64)
        values = builder.load(_address(context, builder, signature, arguments, lanes), align=4)
        floors = _repeated(builder, builder.trunc(arguments[2], _INT32))
        return builder.bitcast(builder.icmp_signed(">=", values, floors), ir.IntType(64))

    return types.int64(counts, types.int64, types.int64), generate
