"""Operations on 16 queries at once, as portable LLVM vectors that stay in registers.

A lane is a 32-bit word: an integer, the bits of a float32, or two int16. Each operation says how
it reads them. A scalar argument fills every lane; memory is given as a pointer to 32-bit items
and an index. Floats that are not negative sort as their bits do, so one minimum serves both kinds.
"""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from evosel.kernels.steps import operation

LANES = 16
BLOCK = 6  # rows met at once: on AVX2, 12 registers of sums and 4 for the operands
FAR = 0x7F800000  # float32 infinity, and an integer above every distance

_WORD, _FLOAT = ir.IntType(32), ir.FloatType()
_WORDS, _FLOATS = ir.VectorType(_WORD, LANES), ir.VectorType(_FLOAT, LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORDS)


_lanes = _LanesType("Lanes")
_block = types.UniTuple(_lanes, BLOCK)


def _pick(b: Any, vector: Any, indices: Any) -> Any:
    order = ir.Constant(ir.VectorType(_WORD, len(indices)), list(indices))
    return b.shuffle_vector(vector, vector, order)


def _words(b: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return b.bitcast(value, _WORDS)
    if isinstance(value.type, ir.IntType):
        value = b.trunc(value, _WORD)
    else:
        value = b.bitcast(b.fptrunc(value, _FLOAT), _WORD)
    return _pick(b, b.insert_element(_WORDS(None), value, _WORD(0)), [0] * LANES)


def _floats(b: Any, value: Any) -> Any:
    return b.bitcast(_words(b, value), _FLOATS)


def _address(b: Any, data: Any, index: Any, kind: Any = _WORDS) -> Any:
    return b.bitcast(b.gep(data, [index]), kind.as_pointer())


def _call(b: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, signature, name), arguments)


def _lesser(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.icmp_signed("<", x, y), x, y)


def _greater(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.icmp_signed(">", x, y), x, y)


def _multiply_add(b: Any, *operands: Any) -> Any:
    floats = [_floats(b, operand) for operand in operands]
    return _words(b, _call(b, f"llvm.fmuladd.v{LANES}f32", _FLOATS, *floats))


def _pair_products(b: Any, x: Any, y: Any) -> Any:
    # LLVM knows this pattern as one instruction (pmaddwd), which does twice the work of an FMA.
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = b.mul(*(b.sext(b.bitcast(words, halves), wide) for words in (x, y)))
    return b.add(*(_pick(b, products, range(start, 2 * LANES, 2)) for start in (0, 1)))


@operation(_lanes)
def fill(b: Any, value: Any) -> Any:
    return _words(b, value)


@operation(_lanes)
def load(b: Any, data: Any, index: Any) -> Any:
    return b.load(_address(b, data, index), align=4)


@operation(types.none)
def store(b: Any, data: Any, index: Any, value: Any) -> Any:
    return b.store(_words(b, value), _address(b, data, index), align=4)


@operation(_lanes)
def lesser(b: Any, x: Any, y: Any) -> Any:
    return _lesser(b, _words(b, x), _words(b, y))


@operation(_lanes)
def greater(b: Any, x: Any, y: Any) -> Any:
    return _greater(b, _words(b, x), _words(b, y))


@operation(types.UniTuple(types.int32, 2))
def span(b: Any, x: Any) -> Any:
    """The least and the greatest integer."""
    return [_call(b, f"llvm.vector.reduce.{end}.v{LANES}i32", _WORD, x) for end in ("smin", "smax")]


@operation(_lanes)
def if_equal(b: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    same = b.icmp_signed("==", _words(b, x), _words(b, y))
    return b.select(same, _words(b, then), _words(b, otherwise))


@operation(types.int64)
def at_most(b: Any, x: Any, y: Any) -> Any:
    """A bit for each lane, set where x <= y as integers."""
    flags = b.icmp_signed("<=", _words(b, x), _words(b, y))
    return b.zext(b.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@operation(types.int64)
def count_bits(b: Any, bits: Any) -> Any:
    return b.ctpop(bits)


@operation(types.int64)
def first_bit(b: Any, bits: Any) -> Any:
    return b.cttz(bits, cgutils.true_bit)


@operation(types.int32)
def as_word(b: Any, number: Any) -> Any:
    """The bits of one number, rounded to float32."""
    return b.bitcast(b.fptrunc(number, _FLOAT), _WORD)


@operation(types.float32)
def as_number(b: Any, word: Any) -> Any:
    return b.bitcast(word, _FLOAT)


@operation(_lanes)
def as_floats(b: Any, integers: Any) -> Any:
    return _words(b, b.sitofp(integers, _FLOATS))


@operation(_lanes)
def as_integers(b: Any, floats: Any) -> Any:
    return b.fptosi(_floats(b, floats), _WORDS)


@operation(_lanes)
def multiply_add(b: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z in float32."""
    return _multiply_add(b, x, y, z)


@operation(_lanes)
def square_root(b: Any, x: Any) -> Any:
    return _words(b, _call(b, f"llvm.sqrt.v{LANES}f32", _FLOATS, _floats(b, x)))


def _rounded(b: Any, x: Any, zoom: Any) -> Any:
    shift = _FLOAT(1.5 * 2**23)  # adding it leaves the nearest integer in the lowest bits
    return b.trunc(_multiply_add(b, x, zoom, shift), ir.VectorType(ir.IntType(16), LANES))


@operation(_lanes)
def as_pairs(b: Any, x: Any, x_zoom: Any, y: Any, y_zoom: Any) -> Any:
    """x * x_zoom and y * y_zoom, rounded to two int16."""
    low, high = b.zext(_rounded(b, x, x_zoom), _WORDS), b.zext(_rounded(b, y, y_zoom), _WORDS)
    return b.or_(low, b.shl(high, _words(b, _WORD(16))))


@operation(types.int64)
def store_pairs(b: Any, data: Any, index: Any, x: Any, zoom: Any) -> Any:
    """Store x * zoom, rounded to int16, in LANES / 2 words. Returns the sum of their squares."""
    rounded = _rounded(b, x, zoom)
    b.store(rounded, _address(b, data, index, rounded.type), align=4)
    wide = b.sext(rounded, _WORDS)
    total = _call(b, f"llvm.vector.reduce.add.v{LANES}i32", _WORD, b.mul(wide, wide))
    return b.zext(total, ir.IntType(64))


@operation(types.float32)
def total(b: Any, x: Any) -> Any:
    """The sum of the floats, in pairs."""
    x, width = _floats(b, x), LANES
    while width := width // 2:
        x = b.fadd(_pick(b, x, range(width)), _pick(b, x, range(width, 2 * width)))
    return b.extract_element(x, _WORD(0))


@operation(_lanes)
def gather(b: Any, values: Any, offsets: Any, center: Any, factor: Any) -> Any:
    """(values[offsets] - center) * factor in float64, rounded to floats, and never -0.0.

    Each argument points to an array, but `center` and `factor` may be numbers.
    """
    doubles = ir.VectorType(ir.DoubleType(), LANES)

    def spread(x: Any) -> Any:
        if isinstance(x.type, ir.PointerType):
            return b.load(b.bitcast(x, doubles.as_pointer()), align=8)
        return _pick(b, b.insert_element(doubles(None), x, _WORD(0)), [0] * LANES)

    found = doubles(None)
    for lane in map(_WORD, range(LANES)):
        found = b.insert_element(
            found, b.load(b.gep(values, [b.load(b.gep(offsets, [lane]))])), lane
        )
    scaled = b.fptrunc(b.fmul(b.fsub(found, spread(center)), spread(factor)), _FLOATS)
    return _words(b, b.fadd(scaled, _FLOATS(None)))


@operation(_lanes)
def add_pair_squares(b: Any, sums: Any, pairs: Any) -> Any:
    return b.add(sums, _pair_products(b, pairs, pairs))


@operation(_lanes)
def halve(b: Any, x: Any) -> Any:
    """Half of each integer, rounded up."""
    return b.sub(x, b.ashr(x, _words(b, _WORD(1))))


# A tile holds LANES words for each of its queries' fields; `rows` holds the same fields, `stride`
# words to a row. The operations below meet the tile with the BLOCK rows that begin at `rows`.


def _operands(b: Any, tile: Any, rows: Any, stride: Any, field: Any) -> Any:
    queries = b.load(_address(b, tile, b.mul(field, field.type(LANES))), align=4)
    for i in range(BLOCK):
        row = b.gep(rows, [b.mul(stride, stride.type(i))])
        yield queries, _words(b, b.load(b.gep(row, [field])))


def _fold(b: Any, sums: Any, term: Any, place: Any, start: Any, stop: Any) -> Any:
    slots = [cgutils.alloca_once_value(b, value) for value in sums]
    with cgutils.for_range(b, stop, start=start) as loop:
        for slot, operands in zip(slots, _operands(b, *place, loop.index), strict=True):
            b.store(term(b.load(slot), *operands), slot)
    return [b.load(slot) for slot in slots]


def _add_floats(b: Any, xs: Any, ys: Any) -> Any:
    return [_words(b, b.fadd(_floats(b, x), _floats(b, y))) for x, y in zip(xs, ys, strict=True)]


@operation(_block)
def add_norms(b: Any, block: Any, field: Any, *place: Any) -> Any:
    """Add a float field of the query and of the row."""
    queries, rows = zip(*_operands(b, *place, field), strict=True)
    return _add_floats(b, _add_floats(b, cgutils.unpack_tuple(b, block), rows), queries)


@operation(_block)
def integer_norms(b: Any, field: Any, *place: Any) -> Any:
    """An integer field of the query plus that of the row."""
    return [b.add(query, row) for query, row in _operands(b, *place, field)]


@operation(_block)
def negative_products(b: Any, start: Any, stop: Any, *place: Any) -> Any:
    """Minus the float32 dot products over some fields."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return _multiply_add(b, b.fneg(_floats(b, query)), row, total)

    return _fold(b, [_WORDS(None)] * BLOCK, term, place, start, stop)


@operation(_block)
def add(b: Any, *blocks: Any) -> Any:
    return _add_floats(b, *(cgutils.unpack_tuple(b, block) for block in blocks))


@operation(_block)
def mismatches(b: Any, unit: Any, start: Any, stop: Any, *place: Any) -> Any:
    """The float `unit` for each of some fields whose words differ."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return b.add(total, b.sext(b.icmp_signed("==", query, row), _WORDS))

    counts = _fold(b, [_words(b, b.sub(stop, start))] * BLOCK, term, place, start, stop)
    return [_words(b, b.fmul(b.sitofp(count, _FLOATS), _floats(b, unit))) for count in counts]


@operation(_block)
def subtract_pair_products(b: Any, block: Any, start: Any, stop: Any, *place: Any) -> Any:
    """Subtract the exact dot products over some fields of int16 pairs."""

    def term(total: Any, query: Any, row: Any) -> Any:
        return b.sub(total, _pair_products(b, query, row))

    return _fold(b, cgutils.unpack_tuple(b, block), term, place, start, stop)


@operation(_block)
def bar_equal(b: Any, block: Any, field: Any, *place: Any) -> Any:
    """`block`, with FAR where the query's field is the row's."""
    pairs = zip(cgutils.unpack_tuple(b, block), _operands(b, *place, field), strict=True)
    return [b.select(b.icmp_signed("==", *both), _words(b, _WORD(FAR)), h) for h, both in pairs]


@operation(_block)
def load_block(b: Any, data: Any, index: Any) -> Any:
    return [b.load(b.gep(_address(b, data, index), [_WORD(i)]), align=4) for i in range(BLOCK)]


@operation(_block)
def sink_least(b: Any, data: Any, index: Any, block: Any) -> Any:
    """Leave in memory the least of what is there and of `block`, and return the others."""
    held, others = b.load(_address(b, data, index), align=4), []
    for h in cgutils.unpack_tuple(b, block):
        others.append(_greater(b, held, h))
        held = _lesser(b, held, h)
    b.store(held, _address(b, data, index), align=4)
    return others


@operation(_lanes)
def least_of(b: Any, block: Any) -> Any:
    return reduce(partial(_lesser, b), cgutils.unpack_tuple(b, block))


@operation(types.none)
def store_block(b: Any, data: Any, index: Any, block: Any) -> None:
    for i, h in enumerate(cgutils.unpack_tuple(b, block)):
        b.store(h, b.gep(_address(b, data, index), [_WORD(i)]), align=4)


@operation(types.none)
def store_lesser(b: Any, data: Any, index: Any, block: Any) -> None:
    """Lower LANES / 2 stored integers a row, so that their least is at most the row's least."""
    for i, h in enumerate(cgutils.unpack_tuple(b, block)):
        low, high = (_pick(b, h, range(start, start + LANES // 2)) for start in (0, LANES // 2))
        address = b.gep(_address(b, data, index, low.type), [_WORD(i)])
        b.store(_lesser(b, _lesser(b, low, high), b.load(address, align=4)), address, align=4)


@operation(types.int32)
def least_stored(b: Any, data: Any, index: Any) -> Any:
    """The least of what `store_lesser` has left for one row."""
    stored = b.load(_address(b, data, index, ir.VectorType(_WORD, LANES // 2)), align=4)
    return _call(b, f"llvm.vector.reduce.smin.v{LANES // 2}i32", _WORD, stored)
