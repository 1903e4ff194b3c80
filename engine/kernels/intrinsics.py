"""Machine operations that Numba does not spell, and the pieces that kernels share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from engine.kernels.jit import inline

# Indexing with an unsigned number spares Numba's test for a negative one.
u32: Any = np.uint32
u64: Any = np.uint64
i64: Any = np.int64

# A loop that jumps about in memory asks for what it will need so many rows later.
LOOKAHEAD = 16
STACK_CELLS = 1024
_I32, _I64, _I128, _I256 = (ir.IntType(bits) for bits in (32, 64, 128, 256))


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM instructions callable from kernels.

    Arrays reach it as pointers to their first element, and integers as 64 bits.
    """

    def declare(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            operands = [
                context.make_array(type)(context, builder, value).data
                if isinstance(type, types.Array)
                else context.cast(builder, value, type, types.int64)
                for type, value in zip(signature.args[0], values, strict=True)
            ]
            return emit(builder, *operands)

        def typer(_context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typer)

    return declare


@_instruction(types.int64)
def count_ones(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(types.int64)
def trailing_zeros(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.true_bit)


@_instruction(types.uint64)
def reversed_bytes(builder: Any, word: Any) -> Any:
    return builder.bswap(word)


@_instruction(types.uint64)
def load_word(builder: Any, array: Any, index: Any) -> Any:
    """The eight bytes that start at `array[index]`, aligned or not."""
    return builder.load(builder.bitcast(builder.gep(array, [index]), _I64.as_pointer()), align=1)


@_instruction(types.boolean)
def store_word(builder: Any, array: Any, index: Any, word: Any) -> Any:
    builder.store(word, builder.bitcast(builder.gep(array, [index]), _I64.as_pointer()), align=1)
    return cgutils.true_bit


@_instruction(types.boolean)
def prefetch(builder: Any, array: Any, index: Any) -> Any:
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])
    return cgutils.true_bit


@_instruction(types.uint64)
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of the 128-bit product, combined by exclusive or."""
    product = builder.mul(builder.zext(left, _I128), builder.zext(right, _I128))
    high = builder.lshr(product, _I128(64))
    return builder.xor(builder.trunc(product, _I64), builder.trunc(high, _I64))


@intrinsic  # type: ignore[untyped-decorator]
def zeros_on_stack(_context: Any, like: Any) -> Any:
    """A pointer to `STACK_CELLS` zeros of the type that the array `like` holds."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        cells = cgutils.alloca_once(builder, context.get_data_type(like.dtype), STACK_CELLS)
        cgutils.memset(builder, cells, _I64(STACK_CELLS * like.dtype.bitwidth // 8), 0)
        return cells

    return types.CPointer(like.dtype)(like), generate


def _wide_operation(name: str) -> Any:
    """`out[row] = left[row] <name> right[row]` on 128-bit integers; true if that overflows."""

    @_instruction(types.boolean)
    def operate(builder: Any, left: Any, right: Any, out: Any, row: Any) -> Any:
        def cell(array: Any) -> Any:
            halves = builder.gep(array, [builder.shl(row, _I64(1))])
            return builder.bitcast(halves, _I128.as_pointer())

        # At 256 bits nothing overflows, and LLVM divides inline: at 128 it calls a missing helper.
        operands = (builder.sext(builder.load(cell(x), align=1), _I256) for x in (left, right))
        exact = getattr(builder, name)(*operands)
        kept = builder.trunc(exact, _I128)
        builder.store(kept, cell(out), align=1)
        return builder.icmp_signed("!=", builder.sext(kept, _I256), exact)

    return operate


wide_add = _wide_operation("add")
wide_subtract = _wide_operation("sub")
wide_multiply = _wide_operation("mul")
wide_divide = _wide_operation("sdiv")


@inline
def mix(word: Any) -> Any:
    """Spread the bits of a word over a hash."""
    return folded_product(u64(word) ^ u64(0x2D358DCCAA6C78A5), u64(0x9E3779B97F4A7C15))


@inline
def short_word(data: Any, start: Any, length: Any) -> Any:
    """Up to seven bytes as a number. A loop over them would mispredict where it ends."""
    if start + 8 <= len(data):
        return reversed_bytes(load_word(data, start)) >> u64(8) >> u64(56 - 8 * length)
    word = u64(0)
    for place in range(start, start + length):
        word = (word << u64(8)) | u64(data[u64(place)])
    return word


@inline
def same_bytes(left: Any, left_start: Any, right: Any, right_start: Any, length: Any) -> bool:
    done = 0
    while done + 8 <= length:
        if load_word(left, left_start + done) != load_word(right, right_start + done):
            return False
        done += 8
    rest = length - done
    return bool(
        short_word(left, left_start + done, rest) == short_word(right, right_start + done, rest)
    )
