"""What kernels need and numba lacks. The vector code is LLVM's own, so it runs on any processor."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from dfasv.maths.gmm import LANES
from dfasv.maths.kernels.compiler import inlined, intrinsic

TILE_ROWS, TILE_COLUMNS = 6, 16  # a tile of sums that stays in the processor's registers
SHORTS = 32  # 16-bit integers in a vector
FUSED = ("contract",)  # lets a product and a sum be one instruction


@inlined
def exp(x: np.float32) -> np.float32:
    """e^x for x <= 0, to 2e-7. The compiler can vectorize this, but not the C library's exp."""
    twos = max(x, np.float32(-60)) * np.float32(1.442695041)  # the clamp avoids denormals
    whole = np.rint(twos)
    r = twos - whole
    series = np.float32(1.3276471e-3)
    for coefficient in (9.6755413e-3, 5.5507133e-2, 2.4022120e-1, 6.9314697e-1, 1.00000007):
        series = series * r + np.float32(coefficient)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@intrinsic
def scratch(_typing: Any, shape: Any, dtype: Any) -> Any:
    """As np.empty, but on the stack: keep it small, and out of loops."""

    array = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, code: Any, _signature: Any, values: Any) -> Any:
        element, lengths = context.get_data_type(array.dtype), cgutils.unpack_tuple(code, values[0])
        itemsize = context.get_constant(types.intp, context.get_abi_sizeof(element))
        strides = [itemsize]
        for length in reversed(lengths[1:]):
            strides.insert(0, code.mul(strides[0], length))
        data = code.alloca(element, functools.reduce(code.mul, lengths))
        data.align = 64
        made = context.make_array(array)(context, code)
        context.populate_array(
            made, data=data, shape=lengths, strides=strides, itemsize=itemsize, meminfo=None
        )
        return made._getvalue()

    return array(types.UniTuple(types.intp, len(shape)), dtype), generate


class _Vectors:
    """Writes the LLVM code of an intrinsic whose first arguments are arrays."""

    def __init__(self, context: Any, code: Any, signature: Any, values: Any) -> None:

        self.context, self.code, self.kinds, self.values = context, code, signature.args, values
        self.floats = ir.VectorType(ir.FloatType(), LANES)
        self.kind = lambda bits, length: ir.VectorType(ir.IntType(bits), length)

    def array(self, argument: int) -> Any:
        kind = self.kinds[argument]
        return self.context.make_array(kind)(self.context, self.code, self.values[argument])

    def address(self, argument: int, kind: Any, *place: Any) -> Any:

        array = self.kinds[argument], self.array(argument)
        pointer = cgutils.get_item_pointer(self.context, self.code, *array, place)
        return self.code.bitcast(pointer, kind.as_pointer())

    def load(self, argument: int, kind: Any, *place: Any) -> Any:
        return self.code.load(self.address(argument, kind, *place), align=2)

    @contextmanager
    def along_row(self, argument: int) -> Iterator[Any]:

        width = self.code.extract_value(self.array(argument).shape, 1)
        with cgutils.for_range_slice(self.code, width.type(0), width, width.type(LANES)) as (
            start,
            _,
        ):
            yield start

    def pick(self, source: Any, lanes: Any) -> Any:
        return self.code.shuffle_vector(source, source, self.kind(32, len(lanes))(list(lanes)))

    def repeat(self, value: Any, length: int) -> Any:
        alone = type(self.floats)(value.type, 1)
        return self.pick(self.code.bitcast(value, alone), [0] * length)

    def total(self, lanes: Any, add: Any) -> Any:
        while half := lanes.type.count // 2:
            lanes = add(self.pick(lanes, range(half)), self.pick(lanes, range(half, 2 * half)))
        return self.code.bitcast(lanes, lanes.type.element)


@intrinsic
def multiply_tile(
    _typing: Any, rows: Any, tiles: Any, products: Any, row: Any, tile: Any, depth: Any
) -> Any:
    """One tile of products = rows @ columns, from int16 to int32, for TILE_ROWS rows from `row`.

    tiles[tile, p, c] holds the values 2p and 2p + 1 of the tile's column c: a processor multiplies
    and adds such pairs in one instruction. There are `depth` of them in a column.
    """

    def generate(*arguments: Any) -> None:
        v = _Vectors(*arguments)
        code, (row, tile, depth), lanes = v.code, v.values[3:], 2 * TILE_COLUMNS
        number, sums, pairs = row.type, v.kind(32, TILE_COLUMNS), v.kind(16, lanes)
        rows = [code.add(row, number(i)) for i in range(TILE_ROWS)]
        totals = [cgutils.alloca_once_value(code, sums(None)) for _ in rows]
        with cgutils.for_range(code, depth) as loop:
            weights = v.load(1, pairs, tile, loop.index, number(0), number(0))
            for t, total in zip(rows, totals, strict=True):
                pair = v.load(0, v.kind(32, 1), t, code.mul(loop.index, number(2)))
                repeated = code.bitcast(v.pick(pair, [0] * TILE_COLUMNS), pairs)
                terms = code.mul(*(code.sext(x, v.kind(32, lanes)) for x in (repeated, weights)))
                added = code.add(*(v.pick(terms, range(odd, lanes, 2)) for odd in (0, 1)))
                code.store(code.add(code.load(total), added), total)
        for t, total in zip(rows, totals, strict=True):
            place = v.address(2, sums, t, code.mul(tile, number(TILE_COLUMNS)))
            code.store(code.load(total), place, align=4)

    return types.void(rows, tiles, products, types.intp, types.intp, types.intp), generate


@intrinsic
def bits_above(_typing: Any, values: Any, row: Any, start: Any, level: Any) -> Any:
    """Bit i tells whether the int32 values[row, start + i] is above the level, for i < 64."""

    def generate(*arguments: Any) -> Any:
        v = _Vectors(*arguments)
        row, start, level = v.values[1:]
        levels = v.repeat(level, 64)
        above = v.code.icmp_signed(">", v.load(0, v.kind(32, 64), row, start), levels)
        return v.code.bitcast(above, row.type)

    return types.uint64(values, types.intp, types.intp, types.int32), generate


@intrinsic
def dot(_typing: Any, first: Any, i: Any, second: Any, j: Any) -> Any:
    """first[i] · second[j], for float32 rows that are padded to whole vectors."""

    def generate(*arguments: Any) -> Any:
        v = _Vectors(*arguments)
        code, total = v.code, cgutils.alloca_once_value(v.code, v.floats([-0.0] * LANES))
        with v.along_row(0) as k:
            a, b = (v.load(array, v.floats, v.values[array + 1], k) for array in (0, 2))
            product = code.fmul(a, b, flags=FUSED)
            code.store(code.fadd(code.load(total), product, flags=FUSED), total)
        return v.total(code.load(total), code.fadd)

    return types.float32(first, types.uintp, second, types.uintp), generate


@intrinsic
def add_scaled(_typing: Any, sums: Any, i: Any, weight: Any, rows: Any, j: Any) -> Any:
    """sums[i] += weight × rows[j], for the same kind of rows."""

    def generate(*arguments: Any) -> None:
        v = _Vectors(*arguments)
        code, (_, i, weight, _, j) = v.code, v.values
        weights = v.repeat(weight, LANES)
        with v.along_row(3) as k:
            product = code.fmul(weights, v.load(3, v.floats, j, k), flags=FUSED)
            added = code.fadd(v.load(0, v.floats, i, k), product, flags=FUSED)
            code.store(added, v.address(0, v.floats, i, k), align=4)

    return types.void(sums, types.uintp, types.float32, rows, types.uintp), generate


@intrinsic
def count_below(
    _typing: Any, levels: Any, row: Any, start: Any, length: Any, column: Any, counts: Any
) -> Any:
    """counts[i] = how many of levels[start : start + length, c] are below levels[row, c].

    It does so for the SHORTS columns c = column + i of an int16 matrix.
    """

    def generate(*arguments: Any) -> None:
        v = _Vectors(*arguments)
        code, (_, row, start, length, column, _), shorts = v.code, v.values, v.kind(16, SHORTS)
        number, own = row.type, v.load(0, shorts, row, column)
        # Each sum must wait for its last addition, so four of them are kept going side by side.
        totals = [cgutils.alloca_once_value(code, shorts(None)) for _ in range(4)]

        def count(total: Any, other: Any) -> None:
            below = code.icmp_signed("<", v.load(0, shorts, other, column), own)
            code.store(code.add(code.load(total), code.zext(below, shorts)), total)

        end = code.add(start, length)
        rest = code.sub(end, code.urem(length, number(4)))
        with cgutils.for_range_slice(code, start, rest, number(4)) as (first, _):
            for step, total in enumerate(totals):
                count(total, code.add(first, number(step)))
        with cgutils.for_range_slice(code, rest, end, number(1)) as (other, _):
            count(totals[0], other)
        added = functools.reduce(code.add, [code.load(total) for total in totals])
        code.store(added, v.address(5, shorts, number(0)), align=2)

    return types.void(levels, types.intp, types.intp, types.intp, types.intp, counts), generate


@intrinsic
def count_bits(_typing: Any, word: Any) -> Any:
    """How many bits of an integer are set."""
    return word(word), lambda _context, code, _signature, values: code.ctpop(values[0])


@intrinsic
def fence(_typing: Any) -> Any:
    """Keeps the loop around it from being vectorized, which across rows takes slow gathers."""

    def generate(_context: Any, code: Any, _signature: Any, _values: Any) -> None:
        code.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), generate
