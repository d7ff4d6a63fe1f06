"""Runs a matrix rule as a list of instructions, so that a new rule or a new shape compiles nothing.

Each instruction works on whole matrices, so decoding it costs little beside carrying it out. Rows are whole
vectors. With one run in each lane, every entry is a vector. For a single run, other rows are copied to the
scratch array and padded. The padding may hold anything and reaches no result, except that a matrix of one
column has its value in every lane, which is how it broadcasts.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from fastgd.kernels._householder import orthonormalise
from fastgd.kernels._operations import OPERATIONS
from fastgd.kernels._passes import Operands
from fastgd.kernels._products import (
    BARE_BLOCKS,
    BLOCKS,
    gather,
    lane_entries,
    product_blocks,
    rows_of,
    scalars,
)
from fastgd.kernels._simd import (
    Pointer,
    Value,
    Variable,
    advance,
    at_most,
    call_address,
    either,
    gemm,
    loop,
    multiply_add,
    routine,
    stack_array,
    when,
    where,
)
from fastgd.kernels._vectors import total, vectors

ELEMENTWISE: dict[str, Callable[..., Value]] = {
    **OPERATIONS,
    "multiply_add": lambda a, b, c: multiply_add(a, b, c),
    "copy": lambda x: x,
}
CODES = {
    name: code
    for code, name in enumerate(
        (
            *ELEMENTWISE,
            "product",
            "wide_product",
            "transpose",
            "load",
            "store",
            "path",
            "skip",
            "householder",
            "eigenvectors",
            "orthonormal",
        )
    )
}
SOURCES = ("scratch", "x", "g", "state", "rates", "constant")
LAPACK = ("syevd", "geqrf", "orgqr")
# A program starts with where its instructions start and stop, LAPACK's addresses, and 0, 1, 2, ...
FIRST, STOP, SYEVD, GEQRF, ORGQR, COUNTING = range(6)
_OFFSET_BITS = 48


def place_in(source: str, offset: int) -> int:
    """One integer for an array and an offset in it. A place in the scratch array is just its offset."""
    return SOURCES.index(source) << _OFFSET_BITS | offset


class Instruction(NamedTuple):
    """Entry (r, j) of operand ``a`` is at ``a + r * a_row + j * a_step``, where ``a`` is from ``place_in``.

    "product" is ``alpha·a·b + beta·c``. It has ``alpha`` only if ``scaled``, and ``c`` only if ``adds``.
    "load" pads the rows of ``a``, and "store" removes the padding.
    "path" begins one way through the rule's ``if`` statements, which all the runs are on at first.
    "skip" takes a run off it if ``depth`` is whether its constant at ``a`` is zero. Such a run's results are
    not stored. Once no run is left, the next ``rows`` instructions are skipped.
    LAPACK factorises ``a``, with ``depth`` numbers of workspace at ``b``, and twice as many at ``c``.
    """

    code: Any
    out: Any = 0
    out_row: Any = 0
    rows: Any = 0
    columns: Any = 0
    depth: Any = 0
    a: Any = 0
    a_row: Any = 0
    a_step: Any = 0
    b: Any = 0
    b_row: Any = 0
    b_step: Any = 0
    c: Any = 0
    c_row: Any = 0
    c_step: Any = 0
    scaled: Any = 0
    alpha: Any = 0
    adds: Any = 0
    beta: Any = 0


_LENGTH = len(Instruction._fields)


def _decoded(words: Pointer, operands: Operands) -> Instruction:
    """The instruction at ``words``, with pointers for its places."""

    def pointer(place: Value) -> Pointer:
        source, others = (
            operands.scratch,
            (operands.x, operands.g, operands.state, operands.rates, operands.row),
        )
        for index, other in enumerate(others, 1):
            source = either(place >> _OFFSET_BITS == index, other, source)
        return source + (place & (2**_OFFSET_BITS - 1))

    do = Instruction(*(words[field] for field in range(_LENGTH)))
    return do._replace(
        **{name: pointer(getattr(do, name)) for name in ("out", "a", "b", "c", "alpha", "beta")}
    )


def _elementwise(name: str, do: Instruction) -> None:
    count = len(inspect.signature(ELEMENTWISE[name]).parameters)
    operands = [(do.a, do.a_row, do.a_step), (do.b, do.b_row, do.b_step), (do.c, do.c_row, do.c_step)][:count]
    for r in loop(do.rows):
        for j in loop(do.out_row, do.out.lanes):
            values = [(start + r * row + j * step).load() for start, row, step in operands]
            (do.out + r * do.out_row + j).store(ELEMENTWISE[name](*values))


@routine()
def _product(do: Instruction, in_lanes: bool) -> None:
    lanes, read, sizes = do.out.lanes, *((lane_entries, BARE_BLOCKS) if in_lanes else (scalars, BLOCKS))
    width = do.columns * lanes if in_lanes else (do.columns + (lanes - 1)) & -lanes
    sides = read(do.a, do.a_row, do.a_step), rows_of(do.b, do.b_row)
    for block in product_blocks(do.out, do.out_row, *sides, (do.rows, do.depth, width), sizes=sizes):
        totals = [(place, Variable(value)) for place, value in block]
        with when(do.scaled != 0):
            alpha = do.alpha.load()
            for _, running in totals:
                running.value *= alpha
        with when(do.adds != 0):
            beta = do.beta.load()
            for place, running in totals:
                running.add_product(beta, place.moved(do.out, do.c).load())
        for place, running in totals:
            place.store(running.value)


def _wide_product(do: Instruction) -> None:
    right, result = (do.b, do.b_row), (do.out, do.out_row)
    with when(do.a_step == 1):
        gemm("nn", do.columns, do.rows, do.depth, right, (do.a, do.a_row), result)
    with when(do.a_step != 1):
        gemm("nt", do.columns, do.rows, do.depth, right, (do.a, do.a_step), result)


def _transpose(do: Instruction, program: Pointer, in_lanes: bool) -> None:
    if not in_lanes:
        gather.emit(do.out, do.out_row, do.a, do.a_row, program + COUNTING, (do.columns, do.rows))
        return
    lanes = do.out.lanes
    for r in loop(do.rows):
        for j in loop(do.columns):
            (do.out + r * do.out_row + j * lanes).store((do.a + j * do.a_row + r * lanes).load())


def _load(do: Instruction, runs: int) -> None:
    width, lanes = do.columns * runs, do.out.lanes
    for r in loop(do.rows):
        packed, padded = do.a + r * width, do.out + r * do.out_row
        with when(width > 1):
            for j, mask in vectors(width, lanes):
                (padded + j).store((packed + j).load(mask))
        with when(width == 1):
            padded.store(packed[0].spread(lanes))


def _store(do: Instruction, on_path: Value, runs: int) -> None:
    width = do.columns * runs
    for r in loop(do.rows):
        for j, mask in vectors(width, do.out.lanes):
            (do.out + r * width + j).store((do.a + r * do.a_row + j).load(), on_path if runs > 1 else mask)


def _factorise(do: Instruction, program: Pointer, runs: int) -> None:
    """Each run's matrix in turn, in a contiguous copy.

    Fortran takes every argument by address. A little-endian 64-bit cell serves for its integers and letters.
    """
    cells, zero = stack_array(6), do.rows * 0
    for index, value in enumerate((zero + ord("V"), zero + ord("L"), do.rows, do.columns, do.depth)):
        cells[index] = value
    wanted, lower, rows, columns, length, info = (cells + index for index in range(6))
    work, extra, A = do.b, do.c, do.c + do.depth
    for run in loop(runs):
        faults = Variable(A.zeros()[0])
        for r in loop(do.rows):
            for j in loop(do.columns):
                A[r * do.columns + j] = entry = do.a[r * do.a_row + j * runs + run]
                faults.value += entry * 0
        finite = faults.value == 0  # LAPACK would print complaints about anything else
        with when(finite & (do.code == CODES["eigenvectors"])):
            values, integers = extra, extra + do.rows
            call_address(
                program[SYEVD], wanted, lower, rows, A, columns, values, work, length, integers, length, info
            )
        with when(finite & (do.code == CODES["orthonormal"])):
            call_address(program[GEQRF], columns, rows, A, columns, extra, work, length, info)
            call_address(program[ORGQR], columns, rows, rows, A, columns, extra, work, length, info)
        for r in loop(do.rows):
            for j in loop(do.out_row // runs):  # a lone column is repeated across its padding
                entry = A[r * do.columns + at_most(j, do.columns - 1)]
                do.out[r * do.out_row + j * runs + run] = where(finite, entry, faults.value)


def interpret(program: Pointer, operands: Operands, in_lanes: bool) -> None:
    scratch, lanes, position = operands.scratch, operands.scratch.lanes, Variable(program[FIRST])
    runs, on_path = lanes if in_lanes else 1, Variable(scratch.zeros())
    for start in advance(position, program[STOP], _LENGTH):
        do = _decoded(program + start, operands)
        for name in ELEMENTWISE:
            with when(do.code == CODES[name]):
                _elementwise(name, do)
        with when(do.code == CODES["product"]):
            _product.emit(do, in_lanes)
        with when(do.code == CODES["wide_product"]):
            _wide_product(do)
        with when(do.code == CODES["transpose"]):
            _transpose(do, program, in_lanes)
        with when(do.code == CODES["load"]):
            _load(do, runs)
        with when(do.code == CODES["store"]):
            _store(do, on_path.value != 0, runs)
        with when(do.code == CODES["path"]):
            on_path.value = scratch.zeros() + 1
        with when(do.code == CODES["skip"]):
            is_zero = do.a.load(lanes=runs).spread(lanes) == 0
            on_path.value = where(is_zero == (do.depth != 0), 0, on_path.value)
            position.value += where(total(on_path.value) == 0, do.rows * _LENGTH, 0)
        with when(do.code == CODES["householder"]):
            matrices = (do.out, do.out_row), (do.a, do.a_row)
            orthonormalise.emit(*matrices, do.b, (do.rows, do.columns), in_lanes)
        with when(do.code >= CODES["eigenvectors"]):
            _factorise(do, program, runs)
