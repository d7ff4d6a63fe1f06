"""Runs a matrix rule as a list of instructions, so that a new rule or a new shape compiles nothing.

Each instruction works on whole matrices in the scratch array, which makes choosing it cheap beside doing it.
For a single run, rows are padded to whole vectors. The padding holds anything and reaches no result, except
that a matrix of one column has its value in every lane: that is all it takes to broadcast. With one run in
each lane, every entry is a vector.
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
SOURCES = ("x", "g", "state", "rates", "constant")
LAPACK = ("syevd", "geqrf", "orgqr")
# A program starts with where its instructions start and stop, LAPACK's addresses, and 0, 1, 2, ...
FIRST, STOP, SYEVD, GEQRF, ORGQR, COUNTING = range(6)


class Instruction(NamedTuple):
    """Entry (r, j) of operand ``a`` is at ``a + r * a_row + j * a_step`` in the scratch array.

    "load" and "store" move the matrix at ``out`` from or to position ``a`` of ``SOURCES[b]``.
    "path" begins one way through the rule's ``if`` statements, which all the runs are on at first.
    "skip" takes a run off it if ``b`` is whether its constant at ``a`` is zero. Such a run's results are not
    stored. Once no run is left, the next ``rows`` instructions are passed over.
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


_LENGTH = len(Instruction._fields)


def _elementwise(name: str, do: Instruction, scratch: Pointer) -> None:
    count = len(inspect.signature(ELEMENTWISE[name]).parameters)
    operands = [(do.a, do.a_row, do.a_step), (do.b, do.b_row, do.b_step), (do.c, do.c_row, do.c_step)][:count]
    for r in loop(do.rows):
        for j in loop(do.out_row, scratch.lanes):
            values = [(scratch + start + r * row + j * step).load() for start, row, step in operands]
            (scratch + do.out + r * do.out_row + j).store(ELEMENTWISE[name](*values))


@routine()
def _product(do: Instruction, scratch: Pointer, in_lanes: bool) -> None:
    lanes, read, sizes = scratch.lanes, *((lane_entries, BARE_BLOCKS) if in_lanes else (scalars, BLOCKS))
    width = do.columns * lanes if in_lanes else (do.columns + (lanes - 1)) & -lanes
    sides = read(scratch + do.a, do.a_row, do.a_step), rows_of(scratch + do.b, do.b_row)
    for block in product_blocks(
        scratch + do.out, do.out_row, *sides, (do.rows, do.depth, width), sizes=sizes
    ):
        for place, value in block:
            place.store(value)


def _wide_product(do: Instruction, scratch: Pointer) -> None:
    right, result = (scratch + do.b, do.b_row), (scratch + do.out, do.out_row)
    with when(do.a_step == 1):
        gemm("nn", do.columns, do.rows, do.depth, right, (scratch + do.a, do.a_row), result)
    with when(do.a_step != 1):
        gemm("nt", do.columns, do.rows, do.depth, right, (scratch + do.a, do.a_step), result)


def _transpose(do: Instruction, scratch: Pointer, program: Pointer, in_lanes: bool) -> None:
    out, source, lanes = scratch + do.out, scratch + do.a, scratch.lanes
    if not in_lanes:
        gather.emit(out, do.out_row, source, do.a_row, program + COUNTING, (do.columns, do.rows))
        return
    for r in loop(do.rows):
        for j in loop(do.columns):
            (out + r * do.out_row + j * lanes).store((source + j * do.a_row + r * lanes).load())


def _move(do: Instruction, operands: Operands, on_path: Value, in_lanes: bool) -> None:
    source, lanes = operands.row, operands.row.lanes
    for index, pointer in enumerate((operands.x, operands.g, operands.state, operands.rates)):
        source = either(do.b == index, pointer, source)
    width = do.out_row if in_lanes else do.columns
    for r in loop(do.rows):
        packed, padded = source + do.a + r * width, operands.scratch + do.out + r * do.out_row
        with when(do.code == CODES["store"]):
            for j, mask in vectors(width, lanes):
                (packed + j).store((padded + j).load(), on_path if in_lanes else mask)
        with when((do.code == CODES["load"]) & (width > 1)):
            for j, mask in vectors(width, lanes):
                (padded + j).store((packed + j).load(mask))
        with when((do.code == CODES["load"]) & (width == 1)):
            padded.store(packed[0].spread(lanes))


def _factorise(do: Instruction, scratch: Pointer, program: Pointer, runs: int) -> None:
    """Each run's matrix in turn, in a copy with no gaps.

    Fortran takes all by address. A little-endian 64-bit cell serves for its integers and letters.
    """
    cells, zero = stack_array(6), do.rows * 0
    for index, value in enumerate((zero + ord("V"), zero + ord("L"), do.rows, do.columns, do.depth)):
        cells[index] = value
    wanted, lower, rows, columns, length, info = (cells + index for index in range(6))
    work, extra, A = scratch + do.b, scratch + do.c, scratch + do.c + do.depth
    for run in loop(runs):
        faults = Variable(A.zeros()[0])
        for r in loop(do.rows):
            for j in loop(do.columns):
                A[r * do.columns + j] = entry = scratch[do.a + r * do.a_row + j * runs + run]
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
                scratch[do.out + r * do.out_row + j * runs + run] = where(finite, entry, faults.value)


def interpret(program: Pointer, operands: Operands, in_lanes: bool) -> None:
    scratch, lanes, position = operands.scratch, operands.scratch.lanes, Variable(program[FIRST])
    runs, on_path = lanes if in_lanes else 1, Variable(scratch.zeros())
    for start in advance(position, program[STOP], _LENGTH):
        do = Instruction(*(program[start + field] for field in range(_LENGTH)))
        for name in ELEMENTWISE:
            with when(do.code == CODES[name]):
                _elementwise(name, do, scratch)
        with when(do.code == CODES["product"]):
            _product.emit(do, scratch, in_lanes)
        with when(do.code == CODES["wide_product"]):
            _wide_product(do, scratch)
        with when(do.code == CODES["transpose"]):
            _transpose(do, scratch, program, in_lanes)
        with when((do.code == CODES["load"]) | (do.code == CODES["store"])):
            _move(do, operands, on_path.value != 0, in_lanes)
        with when(do.code == CODES["path"]):
            on_path.value = scratch.zeros() + 1
        with when(do.code == CODES["skip"]):
            is_zero = (operands.row + do.a).load(lanes=runs).spread(lanes) == 0
            on_path.value = where(is_zero == (do.b != 0), 0, on_path.value)
            position.value += where(total(on_path.value) == 0, do.rows * _LENGTH, 0)
        with when(do.code == CODES["householder"]):
            matrices = (scratch + do.out, do.out_row), (scratch + do.a, do.a_row)
            orthonormalise.emit(*matrices, scratch + do.b, (do.rows, do.columns), in_lanes)
        with when(do.code >= CODES["eigenvectors"]):
            _factorise(do, scratch, program, runs)
