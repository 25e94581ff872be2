"""numba's type for 16 lanes, and the portable LLVM instructions that operations on it share."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

LANES = 16

WORD, FLOAT = ir.IntType(32), ir.FloatType()
WORDS, FLOATS = ir.VectorType(WORD, LANES), ir.VectorType(FLOAT, LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, WORDS)


LANES_TYPE = _LanesType("Lanes")


def unpack(builder: Any, values: Any) -> list[Any]:
    """The members of a tuple."""
    return [builder.extract_value(values, i) for i in range(len(values.type.elements))]


def pack(builder: Any, members: list[Any]) -> Any:
    """A tuple of members of one type."""
    values = ir.ArrayType(members[0].type, len(members))(None)
    for i, member in enumerate(members):
        values = builder.insert_value(values, member, i)
    return values


def pick(builder: Any, vector: Any, indices: Any) -> Any:
    """A vector of some of a vector's lanes."""
    order = ir.Constant(ir.VectorType(WORD, len(indices)), list(indices))
    return builder.shuffle_vector(vector, vector, order)


def words(builder: Any, value: Any) -> Any:
    """A vector as 32-bit words. A number is put in every lane, as int32 or float32."""
    if isinstance(value.type, ir.VectorType):
        return builder.bitcast(value, WORDS)
    if isinstance(value.type, ir.IntType):
        value = builder.trunc(value, WORD)
    else:
        value = builder.bitcast(builder.fptrunc(value, FLOAT), WORD)
    return pick(builder, builder.insert_element(WORDS(None), value, WORD(0)), [0] * LANES)


def floats(builder: Any, value: Any) -> Any:
    return builder.bitcast(words(builder, value), FLOATS)


def address(builder: Any, data: Any, index: Any, kind: Any = WORDS) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's built-in functions."""
    if name not in builder.module.globals:
        ir.Function(
            builder.module, ir.FunctionType(result, [each.type for each in arguments]), name
        )
    return builder.call(builder.module.globals[name], arguments)


def lesser_words(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.icmp_signed("<", x, y), x, y)


def greater_words(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.icmp_signed(">", x, y), x, y)


def multiply_add_words(builder: Any, *operands: Any) -> Any:
    """x * y + z, rounded twice, which gives the same bits on every processor."""
    x, y, z = (floats(builder, operand) for operand in operands)
    return words(builder, builder.fadd(builder.fmul(x, y), z))


def fused_multiply_add_words(builder: Any, *operands: Any) -> Any:
    """x * y + z, in one instruction that rounds once if the processor has it."""
    terms = [floats(builder, operand) for operand in operands]
    return words(builder, call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *terms))


def pair_products(builder: Any, x: Any, y: Any) -> Any:
    # LLVM knows this pattern as one instruction (pmaddwd), which does twice the work of an FMA.
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(each, halves), wide) for each in (x, y)))
    return builder.add(*(pick(builder, products, range(start, 2 * LANES, 2)) for start in (0, 1)))
