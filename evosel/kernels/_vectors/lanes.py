"""Operations on 16 queries at once, as portable LLVM vectors that stay in registers.

A lane is a 32-bit word: an integer, the bits of a float32, or two int16. Each operation says how
it reads them. A scalar argument fills every lane; memory is given as a pointer to 32-bit items
and an index. Floats that are not negative sort as their bits do, so one minimum serves both kinds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from evosel.kernels._vectors.instructions import (
    FLOAT,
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
from evosel.kernels._vectors.steps import operation

FAR = 0x7F800000  # float32 infinity, and an integer above every distance


@operation(LANES_TYPE)
def fill(b: Any, value: Any) -> Any:
    return words(b, value)


@operation(LANES_TYPE)
def load(b: Any, data: Any, index: Any) -> Any:
    return b.load(address(b, data, index), align=4)


@operation(types.none)
def store(b: Any, data: Any, index: Any, value: Any) -> Any:
    return b.store(words(b, value), address(b, data, index), align=4)


@operation(LANES_TYPE)
def lesser(b: Any, x: Any, y: Any) -> Any:
    return lesser_words(b, words(b, x), words(b, y))


@operation(LANES_TYPE)
def greater(b: Any, x: Any, y: Any) -> Any:
    return greater_words(b, words(b, x), words(b, y))


@operation(types.UniTuple(types.int32, 2))
def span(b: Any, x: Any) -> Any:
    """The least and the greatest integer."""
    return [call(b, f"llvm.vector.reduce.{end}.v{LANES}i32", WORD, x) for end in ("smin", "smax")]


@operation(LANES_TYPE)
def if_equal(b: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    same = b.icmp_signed("==", words(b, x), words(b, y))
    return b.select(same, words(b, then), words(b, otherwise))


@operation(types.int64)
def at_most(b: Any, x: Any, y: Any) -> Any:
    """A bit for each lane, set where x <= y as integers."""
    flags = b.icmp_signed("<=", words(b, x), words(b, y))
    return b.zext(b.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@operation(types.int64)
def mask_bits(b: Any, mask: Any, index: Any, skip: Any) -> Any:
    """A bit for each of the 64 booleans from `index` on, less the first `skip`."""
    kind = ir.VectorType(ir.IntType(8), 64)
    flags = b.icmp_unsigned("!=", b.load(address(b, mask, index, kind), align=1), kind(None))
    return b.lshr(b.bitcast(flags, ir.IntType(64)), skip)


@operation(types.int64)
def count_bits(b: Any, bits: Any) -> Any:
    return b.ctpop(bits)


@operation(types.int64)
def first_bit(b: Any, bits: Any) -> Any:
    return b.cttz(bits, cgutils.true_bit)


@operation(types.int32)
def as_word(b: Any, number: Any) -> Any:
    """The bits of one number, rounded to float32."""
    return b.bitcast(b.fptrunc(number, FLOAT), WORD)


@operation(types.float32)
def as_number(b: Any, word: Any) -> Any:
    return b.bitcast(word, FLOAT)


@operation(LANES_TYPE)
def as_floats(b: Any, integers: Any) -> Any:
    return words(b, b.sitofp(integers, FLOATS))


@operation(LANES_TYPE)
def as_integers(b: Any, x: Any) -> Any:
    return b.fptosi(floats(b, x), WORDS)


@operation(LANES_TYPE)
def multiply_add(b: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z in float32."""
    return multiply_add_words(b, x, y, z)


@operation(LANES_TYPE)
def square_root(b: Any, x: Any) -> Any:
    return words(b, call(b, f"llvm.sqrt.v{LANES}f32", FLOATS, floats(b, x)))


def _rounded(b: Any, x: Any, zoom: Any) -> Any:
    shift = FLOAT(1.5 * 2**23)  # adding it leaves the nearest integer in the lowest bits
    return b.trunc(multiply_add_words(b, x, zoom, shift), ir.VectorType(ir.IntType(16), LANES))


@operation(LANES_TYPE)
def as_pairs(b: Any, x: Any, x_zoom: Any, y: Any, y_zoom: Any) -> Any:
    """x * x_zoom and y * y_zoom, rounded to two int16."""
    low, high = b.zext(_rounded(b, x, x_zoom), WORDS), b.zext(_rounded(b, y, y_zoom), WORDS)
    return b.or_(low, b.shl(high, words(b, WORD(16))))


@operation(types.int64)
def store_pairs(b: Any, data: Any, index: Any, x: Any, zoom: Any) -> Any:
    """Store x * zoom, rounded to int16, in LANES / 2 words. Returns the sum of their squares."""
    rounded = _rounded(b, x, zoom)
    b.store(rounded, address(b, data, index, rounded.type), align=4)
    wide = b.sext(rounded, WORDS)
    total = call(b, f"llvm.vector.reduce.add.v{LANES}i32", WORD, b.mul(wide, wide))
    return b.zext(total, ir.IntType(64))


@operation(types.float32)
def total(b: Any, x: Any) -> Any:
    """The sum of the floats, in pairs."""
    x, width = floats(b, x), LANES
    while width := width // 2:
        x = b.fadd(pick(b, x, range(width)), pick(b, x, range(width, 2 * width)))
    return b.extract_element(x, WORD(0))


@operation(LANES_TYPE)
def gather(b: Any, values: Any, offsets: Any, center: Any, factor: Any) -> Any:
    """(values[offsets] - center) * factor in float64, rounded to floats, and never -0.0.

    Each argument points to an array, but `center` and `factor` may be numbers.
    """
    doubles = ir.VectorType(ir.DoubleType(), LANES)

    def spread(x: Any) -> Any:
        if isinstance(x.type, ir.PointerType):
            return b.load(b.bitcast(x, doubles.as_pointer()), align=8)
        return pick(b, b.insert_element(doubles(None), x, WORD(0)), [0] * LANES)

    found = doubles(None)
    for lane in map(WORD, range(LANES)):
        found = b.insert_element(
            found, b.load(b.gep(values, [b.load(b.gep(offsets, [lane]))])), lane
        )
    scaled = b.fptrunc(b.fmul(b.fsub(found, spread(center)), spread(factor)), FLOATS)
    return words(b, b.fadd(scaled, FLOATS(None)))


@operation(LANES_TYPE)
def add_pair_squares(b: Any, sums: Any, pairs: Any) -> Any:
    return b.add(sums, pair_products(b, pairs, pairs))


@operation(LANES_TYPE)
def halve(b: Any, x: Any) -> Any:
    """Half of each integer, rounded up."""
    return b.sub(x, b.ashr(x, words(b, WORD(1))))
