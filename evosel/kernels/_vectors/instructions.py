"""numba's type for 16 lanes, and the portable LLVM instructions that operations on it share."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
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


def pick(b: Any, vector: Any, indices: Any) -> Any:
    order = ir.Constant(ir.VectorType(WORD, len(indices)), list(indices))
    return b.shuffle_vector(vector, vector, order)


def words(b: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return b.bitcast(value, WORDS)
    if isinstance(value.type, ir.IntType):
        value = b.trunc(value, WORD)
    else:
        value = b.bitcast(b.fptrunc(value, FLOAT), WORD)
    return pick(b, b.insert_element(WORDS(None), value, WORD(0)), [0] * LANES)


def floats(b: Any, value: Any) -> Any:
    return b.bitcast(words(b, value), FLOATS)


def address(b: Any, data: Any, index: Any, kind: Any = WORDS) -> Any:
    return b.bitcast(b.gep(data, [index]), kind.as_pointer())


def call(b: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, signature, name), arguments)


def lesser_words(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.icmp_signed("<", x, y), x, y)


def greater_words(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.icmp_signed(">", x, y), x, y)


def multiply_add_words(b: Any, *operands: Any) -> Any:
    # Never one fused instruction: that rounds differently, and not every processor has it.
    x, y, z = (floats(b, operand) for operand in operands)
    return words(b, b.fadd(b.fmul(x, y), z))


def pair_products(b: Any, x: Any, y: Any) -> Any:
    # LLVM knows this pattern as one instruction (pmaddwd), which does twice the work of an FMA.
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = b.mul(*(b.sext(b.bitcast(each, halves), wide) for each in (x, y)))
    return b.add(*(pick(b, products, range(start, 2 * LANES, 2)) for start in (0, 1)))
