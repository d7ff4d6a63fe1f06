"""Turn the traces of a matrix rule into a program for the interpreter, and plan its scratch array."""

import functools
from collections import Counter, defaultdict
from importlib import import_module
from itertools import chain
from typing import NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from fastgd._core.matrix_tracing import as_matrix
from fastgd._core.records import Array
from fastgd._core.tracing import Node, Trace
from fastgd._core.updates import Matrix, Parts, Rule
from fastgd._core.verification import Paths, matrix_paths
from fastgd.kernels import _numba
from fastgd.kernels._matrix_interpreter import CODES, COUNTING, ELEMENTWISE, LAPACK, SOURCES, Instruction
from fastgd.kernels._products import BLAS_WIDTH
from fastgd.kernels._simd import VECTOR_BYTES


class Program(NamedTuple):
    code: Array
    literals: dict[int, Array]  # what the scratch array must hold, by where it starts
    scratch: int  # where the program's share of the scratch array ends


def _simplified(trace: Trace) -> tuple[dict[int, Node], list[tuple[int, int]]]:
    """The nodes that some changed result needs, and those results. Views are gone, and a product reads
    a transposed left side in place (its ``value`` says so)."""
    nodes: dict[int, Node] = {}
    same: dict[int, int] = {}
    for position, node in enumerate(trace.nodes):
        node = node._replace(operands=tuple(same[i] for i in node.operands), shape=as_matrix(node.shape))
        same[position] = node.operands[0] if node.operation == "view" else position
        if node.operation == "product" and (left := nodes[node.operands[0]]).operation == "transpose":
            node = node._replace(operands=(left.operands[0], node.operands[1]), value="transposed")
        nodes[position] = node
    results = [(old, same[new]) for old, new in trace.results if old != same[new]]
    uses = Counter(new for _, new in results)
    for position in reversed(nodes):
        if uses[position]:
            uses.update(nodes[position].operands)
    for position, node in nodes.items():
        if uses[position] and node.operation == "add":
            for term, other in (node.operands, node.operands[::-1]):
                if nodes[term].operation == "multiply" and uses[term] == 1:
                    nodes[position] = Node("multiply_add", (*nodes[term].operands, other), node.shape)
                    uses[term] = 0
                    break
    return {position: node for position, node in nodes.items() if uses[position]}, results


class _Writer:
    """Hands out scratch space as it writes instructions. What is freed is used again while in cache."""

    def __init__(self, rows: int, size: int, dtype: np.dtype, start: int) -> None:
        self.rows, self.size, self.dtype, self.lanes = rows, size, dtype, VECTOR_BYTES // dtype.itemsize
        self.end, self.longest = self._stride(start), 0
        self.free: defaultdict[int, list[int]] = defaultdict(list)
        self.literals: dict[int, Array] = {}
        self._known: dict[tuple[tuple[int, ...], bytes], int] = {}

    def _stride(self, columns: int) -> int:
        return -(-columns // self.lanes) * self.lanes

    def _length(self, shape: tuple[int, ...]) -> int:
        return shape[0] * self._stride(shape[1])

    def _extend(self, length: int) -> int:
        self.end += length
        return self.end - length

    def _take(self, length: int) -> int:
        return self.free[length].pop() if self.free[length] else self._extend(length)

    def _literal(self, node: Node) -> int:
        padded = np.zeros((node.shape[0], self._stride(node.shape[1])), self.dtype)
        with np.errstate(over="ignore"):
            padded[:, : node.shape[1] if node.shape[1] > 1 else None] = (
                float.fromhex(node.value)
                if node.operation == "number"
                else np.frombuffer(node.value, self.dtype).reshape(node.shape)
            )
        key = node.shape, padded.tobytes()
        if key not in self._known:
            self._known[key] = self._extend(padded.size)
            self.literals[self._known[key]] = padded.ravel()
        return self._known[key]

    def _move(self, name: str, out: int, node: Node, matrix: Matrix) -> Instruction:
        source, index = node.value
        if source == "constant":
            start = index
        elif source == "state" and index >= self.rows:
            start = matrix.squares[index - self.rows][0]
        else:
            start = index * self.size + matrix.start
        return Instruction(CODES[name], out, node.shape[0], node.shape[1], a=start, b=SOURCES.index(source))

    def _elementwise(self, name: str, out: int, shape: tuple[int, ...], operands: list) -> Instruction:
        strides = [
            (at, self._stride(wide) if high > 1 else 0, int(wide > 1)) for at, (high, wide) in operands
        ]
        if all(own in (shape, (1, 1)) for _, own in operands):  # one long row needs only one loop
            strides = [(at, 0, int(own == shape)) for at, own in operands]
            shape = (1, self._length(shape))
        return Instruction(CODES[name], out, shape[0], shape[1], 0, *chain(*strides))

    def _instructions(self, node: Node, out: int, operands: list) -> list[Instruction]:
        name, (rows, columns), (a, (a_rows, a_columns)) = node.operation, node.shape, operands[0]
        code, a_row = CODES[name], self._stride(a_columns)
        if name in ELEMENTWISE:
            return [self._elementwise(name, out, node.shape, operands)]
        if name == "transpose":
            self.longest = max(self.longest, columns)
            return [Instruction(code, out, rows, columns, 0, a, a_row)]
        if name == "product":
            left = (a_rows, a, 1, a_row) if node.value == "transposed" else (a_columns, a, a_row, 1)
            if min(rows, columns, left[0]) >= BLAS_WIDTH:
                import_module(_numba.BLAS_MODULE)  # now, since the loops can't raise
                code = CODES["wide_product"]
            return [Instruction(code, out, rows, columns, *left, b=operands[1][0])]
        length = self._stride(2 * rows * rows + 64 * rows)  # more than any of the three routines asks for
        work = self._take(2 * length)
        self.free[2 * length].append(work)
        factorise = Instruction(code, out, rows, columns, length, a=work, b=work + length)
        return [self._elementwise("copy", out, node.shape, operands), factorise]

    def write(self, trace: Trace, matrix: Matrix) -> list[Instruction]:
        nodes, results = _simplified(trace)
        uses = Counter([*(i for node in nodes.values() for i in node.operands), *(new for _, new in results)])
        places: dict[int, int] = {}
        written: list[Instruction] = []

        def release(positions: tuple[int, ...]) -> None:
            for i in positions:
                uses[i] -= 1
                if not uses[i] and places[i] not in self.literals:
                    self.free[self._length(nodes[i].shape)].append(places[i])

        for position, node in nodes.items():
            if node.operation in ("number", "array"):
                places[position] = self._literal(node)
                continue
            in_place = node.operation in ELEMENTWISE
            release(node.operands if in_place else ())
            out = places[position] = self._take(self._length(node.shape))
            if node.operation == "input":
                written.append(self._move("load", out, node, matrix))
            else:
                written += self._instructions(node, out, [(places[i], nodes[i].shape) for i in node.operands])
            release(() if in_place else node.operands)
        for old, new in results:
            target, out = trace.nodes[old]._replace(shape=as_matrix(trace.nodes[old].shape)), places[new]
            if nodes[new].shape != target.shape:  # one number for a whole matrix
                out = self._extend(self._length(target.shape))
                written.append(self._elementwise("copy", out, target.shape, [(places[new], (1, 1))]))
            written.append(self._move("store", out, target, matrix))
        release(tuple(new for _, new in results))
        return written


def write_program(rule: Rule, parts: Parts, dtype: np.dtype, start: int) -> Program:
    """The matrix rule on each of ``parts.matrices``, using the scratch array from ``start`` on."""
    layers = tuple(matrix_paths(rule, matrix, dtype) for matrix in parts.matrices)
    return _write_program(layers, rule.slots + rule.scalars, parts, dtype, start)


@functools.lru_cache(8)  # a user's rule is recorded for every run, and seldom gives a new trace
def _write_program(
    layers: tuple[Paths, ...], rows: int, parts: Parts, dtype: np.dtype, start: int
) -> Program:
    """``rows`` of the state come before its squares."""
    writer, instructions = _Writer(rows, parts.size, dtype, start), []
    for matrix, paths in zip(parts.matrices, layers, strict=True):
        for choices, trace in paths:
            path = writer.write(trace, matrix)
            for column, answer in choices:
                path.insert(0, Instruction(CODES["skip"], rows=len(path), a=column, b=answer))
            instructions += path
    addresses = [0] * len(LAPACK)
    if any(instruction.code >= CODES["eigenvectors"] for instruction in instructions):
        prefix = "s" if dtype == np.float32 else "d"
        addresses = [
            get_cython_function_address("scipy.linalg.cython_lapack", prefix + name) for name in LAPACK
        ]
    body, first = np.array(instructions, np.intp).ravel(), COUNTING + writer.longest
    header = np.array([first, first + len(body), *addresses, *range(writer.longest)], np.intp)
    return Program(np.concatenate([header, body]), writer.literals, writer.end)
