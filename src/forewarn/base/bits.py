"""Sets as 64-bit words, with the machine operations that Numba has no spelling for.

LLVM lowers these for any processor.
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


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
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
