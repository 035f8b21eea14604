"""Sets of states in blocks of 256, as values that kernels keep in vector registers.

LLVM lowers these for any processor. A stored block is four words, and `at` counts blocks. A list
holds int32 entries, whose low bits (`mask`) are a state's bit.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

BLOCK, WORDS = 256, 4  # states and words in one block
SCANNED = 16  # list entries compared or copied at once, so a list needs so many spare after it
GATHERED = 8  # list entries put in a set at once
MOST_TALLIED = 255  # sets in one tally, whose counts are bytes

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_OCTETS = BLOCK // 8
_WORDS = ir.VectorType(_INT64, WORDS)


class _Vector(types.Type):
    def __init__(self, name: str, bits: int, lanes: int) -> None:
        super().__init__(name)
        self.bits, self.lanes = bits, lanes


@register_model(_Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.IntType(vector.bits), vector.lanes))


_SET, _TALLY = _Vector("StateSet", 64, WORDS), _Vector("Tally", 8, BLOCK)


def _lanes_at(context: Any, builder: Any, kind: Any, place: Any, lanes: int) -> Any:
    array, index = place
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    one = builder.insert_element(vector(None), builder.trunc(value, vector.element), _INT32(0))
    return _shuffled(builder, one, [0] * vector.count)


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(lanes))(lanes))


def _constant(kind: _Vector) -> Any:
    return intrinsic(
        lambda _: (kind(), lambda context, *_: context.get_value_type(kind)(None)),
    )


no_states, new_tally = _constant(_SET), _constant(_TALLY)


def _combining(operation: Any) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        return _SET(_SET, _SET), lambda _, builder, __, sets: operation(builder, *sets)

    return intrinsic(typed)


both = _combining(lambda builder, first, second: builder.and_(first, second))
either = _combining(lambda builder, first, second: builder.or_(first, second))
without = _combining(
    lambda builder, first, second: builder.and_(first, builder.xor(second, _WORDS([-1] * WORDS)))
)


@intrinsic
def only_if(_: Any, states: Any, condition: Any) -> Any:
    """The set or else the empty one, without a branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = _repeated(builder, builder.neg(arguments[1]), _WORDS)
        return builder.and_(arguments[0], mask)

    return _SET(_SET, types.int64), generate


@intrinsic
def load(_: Any, sets: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _lanes_at(context, builder, sets, (arguments[0], _INT64(0)), WORDS)
        return builder.load(builder.gep(first, [arguments[1]]), align=8)

    return _SET(sets, types.int64), generate


@intrinsic
def store(_: Any, sets: Any, at: Any, states: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = _lanes_at(context, builder, sets, (arguments[0], _INT64(0)), WORDS)
        builder.store(arguments[2], builder.gep(first, [arguments[1]]), align=8)

    return types.void(sets, types.int64, _SET), generate


@intrinsic
def listed_states(_: Any, entries: Any, index: Any, count: Any, mask: Any, block: Any) -> Any:
    """The states of this block among `entries[index : index + min(count, GATHERED)]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = b"".join((1 << bit).to_bytes(33, "little")[:32] for bit in range(BLOCK + 1))
        table = cgutils.global_constant(builder.module, "lone_states", cgutils.make_bytearray(rows))
        table.align = 32
        table = builder.bitcast(table, _WORDS.as_pointer())
        lanes = ir.VectorType(_INT32, GATHERED)
        listed = builder.load(
            _lanes_at(context, builder, entries, arguments[:2], GATHERED), align=4
        )
        listed = builder.and_(listed, _repeated(builder, arguments[3], lanes))
        least = _repeated(builder, builder.mul(arguments[4], _INT64(BLOCK)), lanes)
        own, none = builder.sub(listed, least), lanes([BLOCK] * GATHERED)
        count = _repeated(builder, arguments[2], lanes)
        wanted = builder.and_(
            builder.icmp_unsigned("<", own, none),
            builder.icmp_signed("<", lanes(list(range(GATHERED))), count),
        )
        own, states = builder.select(wanted, own, none), _WORDS(None)
        for lane in range(GATHERED):
            row = builder.zext(builder.extract_element(own, _INT32(lane)), _INT64)
            states = builder.or_(states, builder.load(builder.gep(table, [row]), align=32))
        return states

    return _SET(entries, types.int64, types.int64, types.int64, types.int64), generate


@intrinsic
def places_of(_: Any, entries: Any, index: Any, stop: Any, least: Any, mask: Any, bits: Any) -> Any:
    """As bits, where `(entry - least) & mask == bits` in `entries[index:stop][:SCANNED]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own = builder.load(_lanes_at(context, builder, entries, arguments[:2], SCANNED), align=4)
        least, mask, bits = (_repeated(builder, number, own.type) for number in arguments[3:])
        found = builder.icmp_signed("==", builder.and_(builder.sub(own, least), mask), bits)
        count = _repeated(builder, builder.sub(arguments[2], arguments[1]), own.type)
        within = builder.icmp_signed("<", own.type(list(range(SCANNED))), count)
        found = builder.bitcast(builder.and_(found, within), ir.IntType(SCANNED))
        return builder.zext(found, _INT64)

    return types.int64(entries, *[types.int64] * 5), generate


@intrinsic
def copy_entries(_: Any, entries: Any, index: Any, copies: Any, at: Any) -> Any:
    """`copies[at : at + SCANNED] = entries[index : index + SCANNED]`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        own = builder.load(_lanes_at(context, builder, entries, arguments[:2], SCANNED), align=4)
        builder.store(own, _lanes_at(context, builder, copies, arguments[2:], SCANNED), align=4)

    return types.void(entries, types.int64, copies, types.int64), generate


@intrinsic
def tallied(_: Any, tally: Any, states: Any) -> Any:
    """The tally with one more for each of these states.

    It counts every byte's first bit, then every byte's second, and so on, as that moves no data.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = arguments[0].type
        octets = builder.bitcast(arguments[1], ir.VectorType(lanes.element, _OCTETS))
        octets = _shuffled(builder, octets, [lane % _OCTETS for lane in range(BLOCK)])
        bits = builder.and_(octets, lanes([1 << lane // _OCTETS for lane in range(BLOCK)]))
        found = builder.icmp_unsigned("!=", bits, lanes(None))
        return builder.select(found, builder.add(arguments[0], lanes([1] * BLOCK)), arguments[0])

    return _TALLY(_TALLY, _SET), generate


@intrinsic
def add_tally(_: Any, counts: Any, index: Any, tally: Any) -> Any:
    """Add it to `counts[index : index + BLOCK]`, which are int32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _lanes_at(context, builder, counts, arguments[:2], BLOCK)
        before = builder.load(address, align=4)
        own = _shuffled(builder, arguments[2], [i % 8 * _OCTETS + i // 8 for i in range(BLOCK)])
        builder.store(builder.add(before, builder.zext(own, before.type)), address, align=4)

    return types.void(counts, types.int64, _TALLY), generate
