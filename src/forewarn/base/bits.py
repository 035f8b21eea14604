"""Bit sets in 64-bit words, and control of the processor's cache, for the kernels."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from forewarn.base.kernel import lean, wide

_INT32 = ir.IntType(32)


def packed(rows: np.ndarray) -> np.ndarray:
    """From booleans of shape (n, k) to int64 of shape (n, ceil(k / 64)), lowest bit first."""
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
    """Start loading `array.flat[index]` into the cache. An index out of range does no harm.

    Numba has no prefetch, so this is LLVM IR, which suits any processor. Without it, the searches
    of benchmarks/miner.py on 3.9 million intervals take 16.0 s of CPU time in place of 11.5 s.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # data, to be reread

    return types.void(array, types.int64), generate


@lean
def popcount(word: int) -> int:
    """The number of set bits. LLVM knows this idiom, and emits the processor's one instruction."""
    bits, u = np.uint64(word), np.uint64
    bits -= (bits >> u(1)) & u(0x5555555555555555)
    bits = (bits & u(0x3333333333333333)) + ((bits >> u(2)) & u(0x3333333333333333))
    bits = (bits + (bits >> u(4))) & u(0x0F0F0F0F0F0F0F0F)
    return wide((bits * u(0x0101010101010101)) >> u(56))
