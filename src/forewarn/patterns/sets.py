"""Sets of states in blocks of 256, as values that kernels keep in vector registers.

Numba has no vector type, so this is LLVM IR, which suits any processor. With tuples of four words
in its place, mining 1.5 million patterns from PhysioNet 2012 takes 13.0 s of CPU time, not 6.8 s.

A stored block is four words, and `at` counts blocks. A list
holds int32 entries, whose low bits (`mask`) are a state's number.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from forewarn.base.kernel import lean

BLOCK, WORDS = 256, 4  # states and words in one block
SCANNED = 16  # list entries compared or copied at once, so a list needs so many spare after it
GATHERED = 8  # list entries put in a set at once

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_OCTETS = BLOCK // 8
_WORDS = ir.VectorType(_INT64, WORDS)


class StateSet(types.Type):
    """One block, as Numba knows it."""


@register_model(StateSet)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StateSet) -> None:
        super().__init__(manager, kind, _WORDS)


_SET = StateSet("StateSet")


@lean
def bit_of(state: int) -> int:
    """A state's bit in its block: every byte's first, then every byte's second, and so on.

    In that order a set spreads over the bytes that count it without moving any data.
    """
    return state % _OCTETS * 8 + state % BLOCK // _OCTETS


def _lanes_at(context: Any, builder: Any, kind: Any, place: Any, lanes: int) -> Any:
    array, index = place
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _block_at(context: Any, builder: Any, kind: Any, place: Any) -> Any:
    data = context.make_array(kind)(context, builder, place[0]).data
    return builder.gep(builder.bitcast(data, _WORDS.as_pointer()), [place[1]])


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    one = builder.insert_element(vector(None), builder.trunc(value, vector.element), _INT32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT32, vector.count)(None))


@intrinsic
def every_word(_: Any, word: Any) -> Any:
    """The set whose words are all this one."""
    return _SET(types.int64), lambda _, builder, __, words: _repeated(builder, words[0], _WORDS)


def _combining(operation: Any) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        return _SET(_SET, _SET), lambda _, builder, __, sets: operation(builder, *sets)

    return intrinsic(typed)


both = _combining(lambda builder, first, second: builder.and_(first, second))
either = _combining(lambda builder, first, second: builder.or_(first, second))
without = _combining(
    lambda builder, first, second: builder.and_(first, builder.xor(second, _WORDS([-1] * WORDS)))
)
plus = _combining(lambda builder, first, second: builder.add(first, second))  # word by word
shifted = _combining(lambda builder, first, second: builder.lshr(first, second))


@intrinsic
def load(_: Any, sets: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_block_at(context, builder, sets, arguments), align=8)

    return _SET(sets, types.int64), generate


@intrinsic
def store(_: Any, sets: Any, at: Any, states: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _block_at(context, builder, sets, arguments), align=8)

    return types.void(sets, types.int64, _SET), generate


@intrinsic
def listed_states(_: Any, entries: Any, index: Any, count: Any, mask: Any, block: Any) -> Any:
    """The states of this block among `entries[index : index + min(count, GATHERED)]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lone = [1 << bit_of.py_func(state) for state in range(BLOCK)]  # type: ignore[attr-defined]
        rows = b"".join(states.to_bytes(_OCTETS, "little") for states in [*lone, 0])
        table = cgutils.global_constant(builder.module, "lone_states", cgutils.make_bytearray(rows))
        table.align = 32
        table = builder.bitcast(table, _WORDS.as_pointer())
        lanes = ir.VectorType(_INT32, GATHERED)
        listed = builder.load(
            _lanes_at(context, builder, entries, arguments[:2], GATHERED), align=4
        )
        listed = builder.and_(listed, _repeated(builder, arguments[3], lanes))
        least = _repeated(builder, builder.mul(arguments[4], _INT64(BLOCK)), lanes)
        numbers, none = builder.sub(listed, least), lanes([BLOCK] * GATHERED)
        count = _repeated(builder, arguments[2], lanes)
        wanted = builder.and_(
            builder.icmp_unsigned("<", numbers, none),
            builder.icmp_signed("<", lanes(list(range(GATHERED))), count),
        )
        numbers, states = builder.select(wanted, numbers, none), _WORDS(None)
        for lane in range(GATHERED):
            row = builder.zext(builder.extract_element(numbers, _INT32(lane)), _INT64)
            states = builder.or_(states, builder.load(builder.gep(table, [row]), align=32))
        return states

    return _SET(entries, types.int64, types.int64, types.int64, types.int64), generate


@intrinsic
def places_of(_: Any, entries: Any, index: Any, stop: Any, least: Any, mask: Any, bits: Any) -> Any:
    """As bits, where `(entry - least) & mask == bits` in `entries[index:stop][:SCANNED]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_lanes_at(context, builder, entries, arguments[:2], SCANNED), align=4)
        least, mask, bits = (_repeated(builder, number, loaded.type) for number in arguments[3:])
        found = builder.icmp_signed("==", builder.and_(builder.sub(loaded, least), mask), bits)
        count = _repeated(builder, builder.sub(arguments[2], arguments[1]), loaded.type)
        within = builder.icmp_signed("<", loaded.type(list(range(SCANNED))), count)
        found = builder.bitcast(builder.and_(found, within), ir.IntType(SCANNED))
        return builder.zext(found, _INT64)

    return types.int64(entries, *[types.int64] * 5), generate


@intrinsic
def copy_entries(_: Any, entries: Any, index: Any, copies: Any, at: Any) -> Any:
    """`copies[at : at + SCANNED] = entries[index : index + SCANNED]`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        loaded = builder.load(_lanes_at(context, builder, entries, arguments[:2], SCANNED), align=4)
        builder.store(loaded, _lanes_at(context, builder, copies, arguments[2:], SCANNED), align=4)

    return types.void(entries, types.int64, copies, types.int64), generate


@intrinsic
def bits_reaching(_: Any, counts: Any, index: Any, least: Any) -> Any:
    """The word whose bit i says whether `counts[index + i] >= least`. The counts are int32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_lanes_at(context, builder, counts, arguments[:2], 64), align=4)
        reached = builder.icmp_signed(">=", loaded, _repeated(builder, arguments[2], loaded.type))
        return builder.bitcast(reached, _INT64)

    return types.int64(counts, types.int64, types.int64), generate
