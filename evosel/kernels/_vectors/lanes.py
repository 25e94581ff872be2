"""Operations on 16 queries at once, as portable LLVM vectors that stay in registers.

A lane is a 32-bit word: an integer, the bits of a float32, or two int16. Each operation says how
it reads them. A scalar argument fills every lane; memory is given as a pointer to 32-bit items
and an index. Floats that are not negative sort as their bits do, so one minimum serves both kinds.
"""

from typing import Any

from llvmlite import ir
from numba import types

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
def fill(builder: Any, value: Any) -> Any:
    return words(builder, value)


@operation(LANES_TYPE)
def load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(address(builder, data, index), align=4)


@operation(types.none)
def store(builder: Any, data: Any, index: Any, value: Any) -> Any:
    return builder.store(words(builder, value), address(builder, data, index), align=4)


@operation(LANES_TYPE)
def lesser(builder: Any, x: Any, y: Any) -> Any:
    return lesser_words(builder, words(builder, x), words(builder, y))


@operation(LANES_TYPE)
def greater(builder: Any, x: Any, y: Any) -> Any:
    return greater_words(builder, words(builder, x), words(builder, y))


@operation(types.UniTuple(types.int32, 2))
def span(builder: Any, x: Any) -> Any:
    """The least and the greatest integer."""
    return [
        call(builder, f"llvm.vector.reduce.{end}.v{LANES}i32", WORD, x) for end in ("smin", "smax")
    ]


@operation(LANES_TYPE)
def if_equal(builder: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    same = builder.icmp_signed("==", words(builder, x), words(builder, y))
    return builder.select(same, words(builder, then), words(builder, otherwise))


@operation(types.int64)
def at_most(builder: Any, x: Any, y: Any) -> Any:
    """A bit for each lane, set where x <= y as integers."""
    flags = builder.icmp_signed("<=", words(builder, x), words(builder, y))
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@operation(types.int64)
def mask_bits(builder: Any, mask: Any, index: Any, skip: Any) -> Any:
    """A bit for each of the 64 booleans from `index` on, less the first `skip`."""
    kind = ir.VectorType(ir.IntType(8), 64)
    flags = builder.icmp_unsigned(
        "!=", builder.load(address(builder, mask, index, kind), align=1), kind(None)
    )
    return builder.lshr(builder.bitcast(flags, ir.IntType(64)), skip)


@operation(types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@operation(types.int64)
def first_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


@operation(types.int32)
def as_word(builder: Any, number: Any) -> Any:
    """The bits of one number, rounded to float32."""
    return builder.bitcast(builder.fptrunc(number, FLOAT), WORD)


@operation(types.float32)
def as_number(builder: Any, word: Any) -> Any:
    return builder.bitcast(word, FLOAT)


@operation(LANES_TYPE)
def as_floats(builder: Any, integers: Any) -> Any:
    return words(builder, builder.sitofp(integers, FLOATS))


@operation(LANES_TYPE)
def as_integers(builder: Any, x: Any) -> Any:
    return builder.fptosi(floats(builder, x), WORDS)


@operation(LANES_TYPE)
def multiply_add(builder: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z in float32."""
    return multiply_add_words(builder, x, y, z)


@operation(LANES_TYPE)
def square_root(builder: Any, x: Any) -> Any:
    return words(builder, call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, floats(builder, x)))


def _rounded(builder: Any, x: Any, zoom: Any) -> Any:
    shift = FLOAT(1.5 * 2**23)  # adding it leaves the nearest integer in the lowest bits
    return builder.trunc(
        multiply_add_words(builder, x, zoom, shift), ir.VectorType(ir.IntType(16), LANES)
    )


@operation(LANES_TYPE)
def as_pairs(builder: Any, x: Any, x_zoom: Any, y: Any, y_zoom: Any) -> Any:
    """x * x_zoom and y * y_zoom, rounded to two int16."""
    low, high = (
        builder.zext(_rounded(builder, x, x_zoom), WORDS),
        builder.zext(_rounded(builder, y, y_zoom), WORDS),
    )
    return builder.or_(low, builder.shl(high, words(builder, WORD(16))))


@operation(types.int64)
def store_pairs(builder: Any, data: Any, index: Any, x: Any, zoom: Any) -> Any:
    """Store x * zoom, rounded to int16, in LANES / 2 words. Returns the sum of their squares."""
    rounded = _rounded(builder, x, zoom)
    builder.store(rounded, address(builder, data, index, rounded.type), align=4)
    wide = builder.sext(rounded, WORDS)
    total = call(builder, f"llvm.vector.reduce.add.v{LANES}i32", WORD, builder.mul(wide, wide))
    return builder.zext(total, ir.IntType(64))


@operation(types.float32)
def total(builder: Any, x: Any) -> Any:
    """The sum of the floats, in pairs."""
    x, width = floats(builder, x), LANES
    while width := width // 2:
        x = builder.fadd(pick(builder, x, range(width)), pick(builder, x, range(width, 2 * width)))
    return builder.extract_element(x, WORD(0))


@operation(LANES_TYPE)
def gather(builder: Any, values: Any, offsets: Any, center: Any, factor: Any) -> Any:
    """(values[offsets] - center) * factor in float64, rounded to floats, and never -0.0.

    Each argument points to an array, but `center` and `factor` may be numbers.
    """
    doubles = ir.VectorType(ir.DoubleType(), LANES)

    def spread(x: Any) -> Any:
        if isinstance(x.type, ir.PointerType):
            return builder.load(builder.bitcast(x, doubles.as_pointer()), align=8)
        return pick(builder, builder.insert_element(doubles(None), x, WORD(0)), [0] * LANES)

    found = doubles(None)
    for lane in map(WORD, range(LANES)):
        found = builder.insert_element(
            found,
            builder.load(builder.gep(values, [builder.load(builder.gep(offsets, [lane]))])),
            lane,
        )
    scaled = builder.fptrunc(
        builder.fmul(builder.fsub(found, spread(center)), spread(factor)), FLOATS
    )
    return words(builder, builder.fadd(scaled, FLOATS(None)))


@operation(LANES_TYPE)
def add_pair_squares(builder: Any, sums: Any, pairs: Any) -> Any:
    return builder.add(sums, pair_products(builder, pairs, pairs))


@operation(LANES_TYPE)
def halve(builder: Any, x: Any) -> Any:
    """Half of each integer, rounded up."""
    return builder.sub(x, builder.ashr(x, words(builder, WORD(1))))
