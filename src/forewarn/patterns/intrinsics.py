"""Machine operations that Numba has no spelling for. LLVM lowers them for any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())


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
def add_bits(_: Any, counts: Any, index: Any, bits: Any) -> Any:
    """`counts[index + i] += bits >> i & 1` for i below 64, at once. The counts are int32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(_INT32, 64)
        address = _address(context, builder, signature, arguments, lanes)
        ones = builder.zext(builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64)), lanes)
        builder.store(builder.add(builder.load(address, align=4), ones), address, align=4)

    return types.void(counts, types.int64, types.int64), generate


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    """How many bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate
