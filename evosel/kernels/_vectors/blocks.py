"""Operations on the register tile: 16 queries by a block of 6 rows, held as 6 sets of lanes.

Most end with the arguments `tile, rows, stride`. The tile holds LANES words for each of its
queries' fields. The block's rows begin at `rows` and hold the same fields, `stride` words a row.
"""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types

from evosel.kernels._vectors.instructions import (
    FLOATS,
    LANES,
    LANES_TYPE,
    WORD,
    WORDS,
    address,
    call,
    floats,
    fused_multiply_add_words,
    greater_words,
    lesser_words,
    multiply_add_words,
    pair_products,
    pick,
    unpack,
    words,
)
from evosel.kernels._vectors.lanes import FAR
from evosel.kernels._vectors.steps import operation

BLOCK = 6  # rows met at once: on AVX2, 12 registers of sums and 4 for the operands

_block = types.UniTuple(LANES_TYPE, BLOCK)


def _operands(builder: Any, place: Any, field: Any) -> Any:
    """For each row of the block, one field of the queries and that of the row, in every lane."""
    tile, rows, stride = place
    queries = builder.load(address(builder, tile, builder.mul(field, field.type(LANES))), align=4)
    for i in range(BLOCK):
        row = builder.gep(rows, [builder.mul(stride, stride.type(i))])
        yield queries, words(builder, builder.load(builder.gep(row, [field])))


def _fold(builder: Any, sums: Any, term: Any, place: Any, start: Any, stop: Any) -> Any:
    """Emit a loop that updates each row's sums with `term`, for the fields `start` to `stop`."""
    with builder.goto_block(builder.function.entry_basic_block):
        slots = [builder.alloca(WORDS) for _ in sums]
        field = builder.alloca(start.type)
    for value, slot in zip([*sums, start], [*slots, field], strict=True):
        builder.store(value, slot)
    test = builder.append_basic_block()
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.load(field)
    with builder.if_then(builder.icmp_signed("<", index, stop)):
        for slot, operands in zip(slots, _operands(builder, place, index), strict=True):
            builder.store(term(builder.load(slot), *operands), slot)
        builder.store(builder.add(index, index.type(1)), field)
        builder.branch(test)
    return [builder.load(slot) for slot in slots]


def _add_floats(builder: Any, xs: Any, ys: Any) -> Any:
    return [
        words(builder, builder.fadd(floats(builder, x), floats(builder, y)))
        for x, y in zip(xs, ys, strict=True)
    ]


@operation(_block)
def add_norms(builder: Any, block: Any, field: Any, *place: Any) -> Any:
    """Add a float field of the query and of the row."""
    queries, rows = zip(*_operands(builder, place, field), strict=True)
    return _add_floats(builder, _add_floats(builder, unpack(builder, block), rows), queries)


@operation(_block)
def integer_norms(builder: Any, field: Any, *place: Any) -> Any:
    """An integer field of the query plus that of the row."""
    return [builder.add(query, row) for query, row in _operands(builder, place, field)]


def _negative_products(multiply_add: Any, builder: Any, start: Any, stop: Any, *place: Any) -> Any:
    def term(total: Any, query: Any, row: Any) -> Any:
        return multiply_add(builder, builder.fneg(floats(builder, query)), row, total)

    return _fold(builder, [WORDS(None)] * BLOCK, term, place, start, stop)


@operation(_block)
def negative_products(builder: Any, *arguments: Any) -> Any:
    """Minus the float32 dot products over the fields from a start to a stop."""
    return _negative_products(multiply_add_words, builder, *arguments)


@operation(_block)
def fused_negative_products(builder: Any, *arguments: Any) -> Any:
    """The same with half the instructions, but with last bits that depend on the processor."""
    return _negative_products(fused_multiply_add_words, builder, *arguments)


@operation(_block)
def add(builder: Any, *blocks: Any) -> Any:
    return _add_floats(builder, *(unpack(builder, block) for block in blocks))


@operation(_block)
def mismatches(builder: Any, unit: Any, start: Any, stop: Any, *place: Any) -> Any:
    """The float `unit` for each of some fields whose words differ."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return builder.add(total, builder.sext(builder.icmp_signed("==", query, row), WORDS))

    counts = _fold(
        builder, [words(builder, builder.sub(stop, start))] * BLOCK, term, place, start, stop
    )
    return [
        words(builder, builder.fmul(builder.sitofp(count, FLOATS), floats(builder, unit)))
        for count in counts
    ]


@operation(_block)
def subtract_pair_products(builder: Any, block: Any, start: Any, stop: Any, *place: Any) -> Any:
    """Subtract the exact dot products over some fields of int16 pairs."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return builder.sub(total, pair_products(builder, query, row))

    return _fold(builder, unpack(builder, block), term, place, start, stop)


@operation(_block)
def bar_equal(builder: Any, block: Any, field: Any, *place: Any) -> Any:
    """`block`, with FAR where the query's field is the row's."""
    pairs = zip(unpack(builder, block), _operands(builder, place, field), strict=True)
    return [
        builder.select(builder.icmp_signed("==", *both), words(builder, WORD(FAR)), h)
        for h, both in pairs
    ]


@operation(_block)
def load_block(builder: Any, data: Any, index: Any) -> Any:
    return [
        builder.load(builder.gep(address(builder, data, index), [WORD(i)]), align=4)
        for i in range(BLOCK)
    ]


@operation(_block)
def sink_least(builder: Any, data: Any, index: Any, block: Any) -> Any:
    """Leave in memory the least of what is there and of `block`, and return the others."""
    held, others = builder.load(address(builder, data, index), align=4), []
    for h in unpack(builder, block):
        others.append(greater_words(builder, held, h))
        held = lesser_words(builder, held, h)
    builder.store(held, address(builder, data, index), align=4)
    return others


@operation(LANES_TYPE)
def least_of(builder: Any, block: Any) -> Any:
    return reduce(partial(lesser_words, builder), unpack(builder, block))


@operation(types.none)
def store_block(builder: Any, data: Any, index: Any, block: Any) -> None:
    for i, h in enumerate(unpack(builder, block)):
        builder.store(h, builder.gep(address(builder, data, index), [WORD(i)]), align=4)


@operation(types.none)
def store_lesser(builder: Any, data: Any, index: Any, block: Any) -> None:
    """Lower LANES / 2 stored integers a row, so that their least is at most the row's least."""
    for i, h in enumerate(unpack(builder, block)):
        low, high = (
            pick(builder, h, range(start, start + LANES // 2)) for start in (0, LANES // 2)
        )
        slot = builder.gep(address(builder, data, index, low.type), [WORD(i)])
        builder.store(
            lesser_words(builder, lesser_words(builder, low, high), builder.load(slot, align=4)),
            slot,
            align=4,
        )


@operation(types.int32)
def least_stored(builder: Any, data: Any, index: Any) -> Any:
    """The least of what `store_lesser` has left for one row."""
    stored = builder.load(address(builder, data, index, ir.VectorType(WORD, LANES // 2)), align=4)
    return call(builder, f"llvm.vector.reduce.smin.v{LANES // 2}i32", WORD, stored)
