"""Operations on the register tile: 16 queries by a block of 6 rows, held as 6 sets of lanes.

Most end with the arguments `tile, rows, stride`. The tile holds LANES words for each of its
queries' fields. The block's rows begin at `rows` and hold the same fields, `stride` words a row.
"""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from evosel.kernels._vectors.instructions import (
    FLOATS,
    LANES,
    LANES_TYPE,
    WORD,
    WORDS,
    address,
    call,
    floats,
    greater_words,
    lesser_words,
    multiply_add_words,
    pair_products,
    pick,
    words,
)
from evosel.kernels._vectors.lanes import FAR
from evosel.kernels._vectors.steps import operation

BLOCK = 6  # rows met at once: on AVX2, 12 registers of sums and 4 for the operands

_block = types.UniTuple(LANES_TYPE, BLOCK)


def _operands(b: Any, place: Any, field: Any) -> Any:
    tile, rows, stride = place
    queries = b.load(address(b, tile, b.mul(field, field.type(LANES))), align=4)
    for i in range(BLOCK):
        row = b.gep(rows, [b.mul(stride, stride.type(i))])
        yield queries, words(b, b.load(b.gep(row, [field])))


def _fold(b: Any, sums: Any, term: Any, place: Any, start: Any, stop: Any) -> Any:
    slots = [cgutils.alloca_once_value(b, value) for value in sums]
    with cgutils.for_range(b, stop, start=start) as loop:
        for slot, operands in zip(slots, _operands(b, place, loop.index), strict=True):
            b.store(term(b.load(slot), *operands), slot)
    return [b.load(slot) for slot in slots]


def _add_floats(b: Any, xs: Any, ys: Any) -> Any:
    return [words(b, b.fadd(floats(b, x), floats(b, y))) for x, y in zip(xs, ys, strict=True)]


@operation(_block)
def add_norms(b: Any, block: Any, field: Any, *place: Any) -> Any:
    """Add a float field of the query and of the row."""
    queries, rows = zip(*_operands(b, place, field), strict=True)
    return _add_floats(b, _add_floats(b, cgutils.unpack_tuple(b, block), rows), queries)


@operation(_block)
def integer_norms(b: Any, field: Any, *place: Any) -> Any:
    """An integer field of the query plus that of the row."""
    return [b.add(query, row) for query, row in _operands(b, place, field)]


@operation(_block)
def negative_products(b: Any, start: Any, stop: Any, *place: Any) -> Any:
    """Minus the float32 dot products over some fields."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return multiply_add_words(b, b.fneg(floats(b, query)), row, total)

    return _fold(b, [WORDS(None)] * BLOCK, term, place, start, stop)


@operation(_block)
def add(b: Any, *blocks: Any) -> Any:
    return _add_floats(b, *(cgutils.unpack_tuple(b, block) for block in blocks))


@operation(_block)
def mismatches(b: Any, unit: Any, start: Any, stop: Any, *place: Any) -> Any:
    """The float `unit` for each of some fields whose words differ."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return b.add(total, b.sext(b.icmp_signed("==", query, row), WORDS))

    counts = _fold(b, [words(b, b.sub(stop, start))] * BLOCK, term, place, start, stop)
    return [words(b, b.fmul(b.sitofp(count, FLOATS), floats(b, unit))) for count in counts]


@operation(_block)
def subtract_pair_products(b: Any, block: Any, start: Any, stop: Any, *place: Any) -> Any:
    """Subtract the exact dot products over some fields of int16 pairs."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return b.sub(total, pair_products(b, query, row))

    return _fold(b, cgutils.unpack_tuple(b, block), term, place, start, stop)


@operation(_block)
def bar_equal(b: Any, block: Any, field: Any, *place: Any) -> Any:
    """`block`, with FAR where the query's field is the row's."""
    pairs = zip(cgutils.unpack_tuple(b, block), _operands(b, place, field), strict=True)
    return [b.select(b.icmp_signed("==", *both), words(b, WORD(FAR)), h) for h, both in pairs]


@operation(_block)
def load_block(b: Any, data: Any, index: Any) -> Any:
    return [b.load(b.gep(address(b, data, index), [WORD(i)]), align=4) for i in range(BLOCK)]


@operation(_block)
def sink_least(b: Any, data: Any, index: Any, block: Any) -> Any:
    """Leave in memory the least of what is there and of `block`, and return the others."""
    held, others = b.load(address(b, data, index), align=4), []
    for h in cgutils.unpack_tuple(b, block):
        others.append(greater_words(b, held, h))
        held = lesser_words(b, held, h)
    b.store(held, address(b, data, index), align=4)
    return others


@operation(LANES_TYPE)
def least_of(b: Any, block: Any) -> Any:
    return reduce(partial(lesser_words, b), cgutils.unpack_tuple(b, block))


@operation(types.none)
def store_block(b: Any, data: Any, index: Any, block: Any) -> None:
    for i, h in enumerate(cgutils.unpack_tuple(b, block)):
        b.store(h, b.gep(address(b, data, index), [WORD(i)]), align=4)


@operation(types.none)
def store_lesser(b: Any, data: Any, index: Any, block: Any) -> None:
    """Lower LANES / 2 stored integers a row, so that their least is at most the row's least."""
    for i, h in enumerate(cgutils.unpack_tuple(b, block)):
        low, high = (pick(b, h, range(start, start + LANES // 2)) for start in (0, LANES // 2))
        slot = b.gep(address(b, data, index, low.type), [WORD(i)])
        b.store(lesser_words(b, lesser_words(b, low, high), b.load(slot, align=4)), slot, align=4)


@operation(types.int32)
def least_stored(b: Any, data: Any, index: Any) -> Any:
    """The least of what `store_lesser` has left for one row."""
    stored = b.load(address(b, data, index, ir.VectorType(WORD, LANES // 2)), align=4)
    return call(b, f"llvm.vector.reduce.smin.v{LANES // 2}i32", WORD, stored)
