"""What kernels need and numba lacks. The vector code is LLVM's own, so it runs on any processor.

An intrinsic runs while numba compiles a kernel. Its parameters are then the types of the arguments,
and it returns its signature and a function `generate`. That function computes nothing itself: each
call on `code` appends one instruction to the kernel. To use an intrinsic, its docstring is enough.
"""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from dfasv.maths.gmm import CACHE_LINE, LANES
from dfasv.maths.kernels.compiler import inlined, intrinsic

TILE_ROWS, TILE_COLUMNS = 6, 16  # a tile of sums that stays in the processor's registers
SHORTS = 32  # 16-bit integers in a vector
FUSED = ("contract",)  # lets a product and a sum be one instruction
LOG2_OF_E = 1.442695041
FLOATS = ir.VectorType(ir.FloatType(), LANES)


def _integers(bits: int, lanes: int) -> Any:
    """The LLVM type of a vector of integers. Calling a type makes a constant; None gives zeros."""
    return ir.VectorType(ir.IntType(bits), lanes)


@inlined
def exp(x: np.float32) -> np.float32:
    """e^x for x <= 0, to 2e-7. The compiler can vectorize this, but not the C library's exp."""
    # e^x = 2^whole × 2^fraction. Holding x at -60 or more avoids denormal numbers, which are slow.
    exponent = max(x, np.float32(-60)) * np.float32(LOG2_OF_E)
    whole = np.rint(exponent)
    fraction = exponent - whole
    # This polynomial, in Horner's form, is close to 2^fraction between -0.5 and 0.5.
    series = np.float32(1.3276471e-3)
    for coefficient in (9.6755413e-3, 5.5507133e-2, 2.4022120e-1, 6.9314697e-1, 1.00000007):
        series = series * fraction + np.float32(coefficient)
    # A float32 stores its exponent plus 127 above 23 bits of fraction, so these bits are 2^whole.
    bits = np.int32((np.int32(whole) + 127) << 23)
    return series * bits.view(np.float32)


@intrinsic
def scratch(_typing: Any, shape: Any, dtype: Any) -> Any:
    """As np.empty, but on the stack: keep it small, and out of loops."""
    array = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, code: Any, _signature: Any, values: Any) -> Any:
        element = context.get_data_type(array.dtype)
        lengths = cgutils.unpack_tuple(code, values[0])
        itemsize = context.get_constant(types.intp, context.get_abi_sizeof(element))
        strides = [itemsize]
        for length in reversed(lengths[1:]):
            strides.insert(0, code.mul(strides[0], length))
        data = code.alloca(element, functools.reduce(code.mul, lengths))
        data.align = CACHE_LINE
        made = context.make_array(array)(context, code)
        context.populate_array(
            made, data=data, shape=lengths, strides=strides, itemsize=itemsize, meminfo=None
        )
        return made._getvalue()

    return array(types.UniTuple(types.intp, len(shape)), dtype), generate


class _Array:
    """An array among an intrinsic's arguments. Its methods write the code that reaches into it."""

    def __init__(self, context: Any, code: Any, kind: Any, value: Any) -> None:
        self.context, self.code, self.kind = context, code, kind
        self.fields = context.make_array(kind)(context, code, value)

    def _address(self, vector_type: Any, place: tuple[Any, ...]) -> Any:
        pointer = cgutils.get_item_pointer(self.context, self.code, self.kind, self.fields, place)
        return self.code.bitcast(pointer, vector_type.as_pointer())

    def load(self, vector_type: Any, *place: Any) -> Any:
        """The vector that starts at these indices."""
        return self.code.load(self._address(vector_type, place), align=2)

    def store(self, vector: Any, *place: Any) -> None:
        element_bytes = self.kind.dtype.bitwidth // 8
        self.code.store(vector, self._address(vector.type, place), align=element_bytes)

    @contextmanager
    def along_row(self) -> Iterator[Any]:
        """A loop over the first column of each vector of floats in a row."""
        width = self.code.extract_value(self.fields.shape, 1)
        integer = width.type
        with cgutils.for_range_slice(self.code, integer(0), width, integer(LANES)) as (column, _):
            yield column


def _arguments(context: Any, code: Any, signature: Any, values: Any) -> list[Any]:
    """An intrinsic's arguments: each array as an `_Array`, and each number as it is."""
    return [
        _Array(context, code, kind, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _pick(code: Any, vector: Any, lanes: Sequence[int]) -> Any:
    """The vector of these lanes of another."""
    return code.shuffle_vector(vector, vector, _integers(32, len(lanes))(list(lanes)))


def _repeat(code: Any, number: Any, lanes: int) -> Any:
    """A vector with one number in every lane."""
    alone = code.bitcast(number, ir.VectorType(number.type, 1))
    return _pick(code, alone, [0] * lanes)


def _sum_of_lanes(code: Any, floats: Any) -> Any:
    """The two halves of the vector are added, until one lane is left."""
    while floats.type.count > 1:
        half = floats.type.count // 2
        lower = _pick(code, floats, range(half))
        upper = _pick(code, floats, range(half, 2 * half))
        floats = code.fadd(lower, upper)
    return code.bitcast(floats, floats.type.element)


@intrinsic
def multiply_tile(
    _typing: Any, rows: Any, tiles: Any, products: Any, row: Any, tile: Any, depth: Any
) -> Any:
    """One tile of products = rows @ columns, from int16 to int32, for TILE_ROWS rows from `row`.

    tiles[tile, p, c] holds the values 2p and 2p + 1 of the tile's column c: a processor multiplies
    and adds such pairs in one instruction. There are `depth` of them in a column.
    """

    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        rows, tiles, products, row, tile, depth = _arguments(context, code, signature, values)
        integer = row.type
        lanes = 2 * TILE_COLUMNS
        pairs, widened = _integers(16, lanes), _integers(32, lanes)
        zeros = _integers(32, TILE_COLUMNS)(None)
        row_numbers = [code.add(row, integer(i)) for i in range(TILE_ROWS)]
        totals = [cgutils.alloca_once_value(code, zeros) for _ in row_numbers]
        with cgutils.for_range(code, depth) as loop:
            weights = tiles.load(pairs, tile, loop.index, integer(0), integer(0))
            for t, total in zip(row_numbers, totals, strict=True):
                # The row's pair is read as one 32-bit integer, and repeated for every column.
                pair = rows.load(_integers(32, 1), t, code.mul(loop.index, integer(2)))
                repeated = code.bitcast(_pick(code, pair, [0] * TILE_COLUMNS), pairs)
                terms = code.mul(code.sext(repeated, widened), code.sext(weights, widened))
                firsts = _pick(code, terms, range(0, lanes, 2))
                seconds = _pick(code, terms, range(1, lanes, 2))
                added = code.add(firsts, seconds)
                code.store(code.add(code.load(total), added), total)
        first_column = code.mul(tile, integer(TILE_COLUMNS))
        for t, total in zip(row_numbers, totals, strict=True):
            products.store(code.load(total), t, first_column)

    return types.void(rows, tiles, products, types.intp, types.intp, types.intp), generate


@intrinsic
def bits_above(_typing: Any, matrix: Any, row: Any, start: Any, level: Any) -> Any:
    """Bit i tells whether the int32 matrix[row, start + i] is above the level, for i < 64."""

    def generate(context: Any, code: Any, signature: Any, values: Any) -> Any:
        matrix, row, start, level = _arguments(context, code, signature, values)
        levels = _repeat(code, level, 64)
        above = code.icmp_signed(">", matrix.load(_integers(32, 64), row, start), levels)
        return code.bitcast(above, ir.IntType(64))

    return types.uint64(matrix, types.intp, types.intp, types.int32), generate


@intrinsic
def dot(_typing: Any, first: Any, i: Any, second: Any, j: Any) -> Any:
    """first[i] · second[j], for float32 rows that are padded to whole vectors."""

    def generate(context: Any, code: Any, signature: Any, values: Any) -> Any:
        first, i, second, j = _arguments(context, code, signature, values)
        # Adding to -0.0 changes no float, unlike adding to 0.0, so the compiler can leave it out.
        total = cgutils.alloca_once_value(code, FLOATS([-0.0] * LANES))
        with first.along_row() as k:
            product = code.fmul(first.load(FLOATS, i, k), second.load(FLOATS, j, k), flags=FUSED)
            code.store(code.fadd(code.load(total), product, flags=FUSED), total)
        return _sum_of_lanes(code, code.load(total))

    return types.float32(first, types.uintp, second, types.uintp), generate


@intrinsic
def add_scaled(_typing: Any, sums: Any, i: Any, weight: Any, rows: Any, j: Any) -> Any:
    """sums[i] += weight × rows[j], for float32 rows that are padded to whole vectors."""

    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        sums, i, weight, rows, j = _arguments(context, code, signature, values)
        weights = _repeat(code, weight, LANES)
        with rows.along_row() as k:
            product = code.fmul(weights, rows.load(FLOATS, j, k), flags=FUSED)
            sums.store(code.fadd(sums.load(FLOATS, i, k), product, flags=FUSED), i, k)

    return types.void(sums, types.uintp, types.float32, rows, types.uintp), generate


@intrinsic
def count_below(
    _typing: Any, levels: Any, row: Any, start: Any, length: Any, column: Any, counts: Any
) -> Any:
    """counts[i] = how many of levels[start : start + length, c] are below levels[row, c].

    It does so for the SHORTS columns c = column + i of an int16 matrix.
    """

    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        levels, row, start, length, column, counts = _arguments(context, code, signature, values)
        integer, shorts = row.type, _integers(16, SHORTS)
        own = levels.load(shorts, row, column)
        # Each sum must wait for its last addition, so four of them are kept going side by side.
        totals = [cgutils.alloca_once_value(code, shorts(None)) for _ in range(4)]

        def count(total: Any, other: Any) -> None:
            below = code.icmp_signed("<", levels.load(shorts, other, column), own)
            code.store(code.add(code.load(total), code.zext(below, shorts)), total)

        end = code.add(start, length)
        end_of_fours = code.sub(end, code.urem(length, integer(4)))
        with cgutils.for_range_slice(code, start, end_of_fours, integer(4)) as (first, _):
            for step, total in enumerate(totals):
                count(total, code.add(first, integer(step)))
        with cgutils.for_range_slice(code, end_of_fours, end, integer(1)) as (other, _):
            count(totals[0], other)
        added = functools.reduce(code.add, [code.load(total) for total in totals])
        counts.store(added, integer(0))

    return types.void(levels, types.intp, types.intp, types.intp, types.intp, counts), generate


@intrinsic
def count_bits(_typing: Any, word: Any) -> Any:
    """How many bits of an integer are set."""

    def generate(_context: Any, code: Any, _signature: Any, values: Any) -> Any:
        return code.ctpop(values[0])

    return word(word), generate  # The count has the type of the word.


@intrinsic
def fence(_typing: Any) -> Any:
    """An empty instruction, which keeps the compiler from vectorizing the loop around it.

    It then vectorizes the inner loop instead, whose numbers lie side by side in memory.
    """

    def generate(_context: Any, code: Any, _signature: Any, _values: Any) -> None:
        code.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), generate
