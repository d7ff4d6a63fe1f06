"""Runs a matrix rule as a list of instructions, so that a new rule or a new shape compiles nothing.

Each instruction works on whole matrices in the scratch array, which makes choosing it cheap beside doing it.
Their rows are padded to whole vectors. The padding holds anything and reaches no result, except that a
matrix of one column has its value in every lane: that is all it takes to broadcast.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from fastgd.kernels._operations import OPERATIONS
from fastgd.kernels._passes import Operands
from fastgd.kernels._products import gather, mix
from fastgd.kernels._simd import (
    Pointer,
    Value,
    Variable,
    advance,
    call_address,
    either,
    gemm,
    loop,
    multiply_add,
    stack_array,
    when,
)
from fastgd.kernels._vectors import vectors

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
            "skip",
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
    "skip" passes over ``rows`` instructions if ``b`` is whether the constant in column ``a`` is zero.
    LAPACK works in place at ``out``, with ``depth`` numbers of workspace at each of ``a`` and ``b``.
    """

    code: Any
    out: Any = 0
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


def _elementwise(name: str, do: Instruction, scratch: Pointer, stride: Value) -> None:
    count = len(inspect.signature(ELEMENTWISE[name]).parameters)
    operands = [(do.a, do.a_row, do.a_step), (do.b, do.b_row, do.b_step), (do.c, do.c_row, do.c_step)][:count]
    for r in loop(do.rows):
        for j in loop(stride, scratch.lanes):
            values = [(scratch + start + r * row + j * step).load() for start, row, step in operands]
            (scratch + do.out + r * stride + j).store(ELEMENTWISE[name](*values))


def _move(do: Instruction, operands: Operands, stride: Value) -> None:
    source, lanes = operands.row, operands.row.lanes
    for index, pointer in enumerate((operands.x, operands.g, operands.state, operands.rates)):
        source = either(do.b == index, pointer, source)
    for r in loop(do.rows):
        packed, padded = source + do.a + r * do.columns, operands.scratch + do.out + r * stride
        with when(do.code == CODES["store"]):
            for j, mask in vectors(do.columns, lanes):
                (packed + j).store((padded + j).load(), mask)
        with when((do.code == CODES["load"]) & (do.columns > 1)):
            for j, mask in vectors(do.columns, lanes):
                (padded + j).store((packed + j).load(mask))
        with when((do.code == CODES["load"]) & (do.columns == 1)):
            padded.store(packed[0].spread(lanes))


def _factorise(do: Instruction, scratch: Pointer, program: Pointer, stride: Value) -> None:
    """Fortran takes all by address. A little-endian 64-bit cell serves for its integers and letters."""
    cells, zero = stack_array(7), do.rows * 0
    for index, value in enumerate((zero + ord("V"), zero + ord("L"), do.rows, do.columns, stride, do.depth)):
        cells[index] = value
    wanted, lower, rows, columns, leading, length, info = (cells + index for index in range(7))
    A, work, extra = scratch + do.out, scratch + do.a, scratch + do.b
    faults = Variable(A.zeros()[0])
    for r in loop(do.rows):
        for j in loop(do.columns):
            faults.value += A[r * stride + j] * 0
    finite = faults.value == 0  # LAPACK would print complaints about anything else
    with when(finite & (do.code == CODES["eigenvectors"])):
        values, integers = extra, extra + do.rows
        call_address(
            program[SYEVD], wanted, lower, rows, A, leading, values, work, length, integers, length, info
        )
    with when(finite & (do.code == CODES["orthonormal"])):
        call_address(program[GEQRF], columns, rows, A, leading, extra, work, length, info)
        call_address(program[ORGQR], columns, rows, rows, A, leading, extra, work, length, info)
    with when(~finite):
        for i in loop(do.rows * stride, A.lanes):
            (A + i).store(faults.value.spread(A.lanes))
    with when(do.columns == 1):
        A.store(A[0].spread(A.lanes))


def interpret(program: Pointer, operands: Operands) -> None:
    scratch, lanes, position = operands.scratch, operands.scratch.lanes, Variable(program[FIRST])
    for start in advance(position, program[STOP], _LENGTH):
        do = Instruction(*(program[start + field] for field in range(_LENGTH)))
        out, stride = scratch + do.out, (do.columns + (lanes - 1)) & -lanes
        for name in ELEMENTWISE:
            with when(do.code == CODES[name]):
                _elementwise(name, do, scratch, stride)
        with when(do.code == CODES["product"]):
            shape = (do.rows, do.depth, stride)
            mix.emit(out, stride, scratch + do.a, do.a_row, do.a_step, scratch + do.b, shape)
        with when(do.code == CODES["wide_product"]):
            right, result = (scratch + do.b, stride), (out, stride)
            with when(do.a_step == 1):
                gemm("nn", do.columns, do.rows, do.depth, right, (scratch + do.a, do.a_row), result)
            with when(do.a_step != 1):
                gemm("nt", do.columns, do.rows, do.depth, right, (scratch + do.a, do.a_step), result)
        with when(do.code == CODES["transpose"]):
            gather.emit(out, stride, scratch + do.a, do.a_row, program + COUNTING, (do.columns, do.rows))
        with when((do.code == CODES["load"]) | (do.code == CODES["store"])):
            _move(do, operands, stride)
        with when(do.code == CODES["skip"]), when((operands.row[do.a] == 0) == (do.b != 0)):
            position.value += do.rows * _LENGTH
        with when(do.code >= CODES["eigenvectors"]):
            _factorise(do, scratch, program, stride)
