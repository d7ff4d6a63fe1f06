"""Turn the traces of a matrix rule into a program for the interpreter, and plan its scratch array."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import chain
from typing import NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from fastgd._core.matrix_tracing import as_matrix
from fastgd._core.records import Array
from fastgd._core.tracing import Node, Trace
from fastgd._core.updates import Matrix, Parts, Rule
from fastgd._core.verification import matrix_paths
from fastgd.kernels import _numba
from fastgd.kernels._matrix_graphs import NUMBER, simplified
from fastgd.kernels._matrix_interpreter import CODES, COUNTING, ELEMENTWISE, LAPACK, Instruction, place_in
from fastgd.kernels._products import BLAS_WIDTH
from fastgd.kernels._simd import VECTOR_BYTES

_LANE_STRIP = 4  # rows, which make whole blocks of a product


class Program(NamedTuple):
    code: Array
    literals: dict[int, Array]  # what the scratch array must hold, by where it starts
    scratch: int  # where the program's share of the scratch array ends


class _Writer:
    """Hands out scratch space as it writes instructions. What is freed is used again while in cache."""

    def __init__(self, rows: int, size: int, dtype: np.dtype, runs: int, start: int) -> None:
        self.rows, self.size, self.dtype, self.lanes = rows, size, dtype, VECTOR_BYTES // dtype.itemsize
        self.runs = runs  # and so the numbers in an entry
        self.end, self.longest = self._whole_vectors(start), 0
        self.free: defaultdict[int, list[int]] = defaultdict(list)
        self.literals: dict[int, Array] = {}
        self._known: dict[tuple[tuple[int, ...], bytes], int] = {}

    def _whole_vectors(self, count: int) -> int:
        return -(-count // self.lanes) * self.lanes

    def _stride(self, columns: int) -> int:
        return self._whole_vectors(columns * self.runs)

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
            padded[:, : node.shape[1] * self.runs if node.shape[1] > 1 else None] = (
                float.fromhex(node.value)
                if node.operation == "number"
                else np.frombuffer(node.value, self.dtype).reshape(node.shape).repeat(self.runs, axis=1)
            )
        key = node.shape, padded.tobytes()
        if key not in self._known:
            self._known[key] = self._extend(padded.size)
            self.literals[self._known[key]] = padded.ravel()
        return self._known[key]

    def _home(self, node: Node, matrix: Matrix) -> int:
        """The place of one of the rule's inputs."""
        source, index = node.value
        if source == "constant":
            start = index
        elif source == "state" and index >= self.rows:
            start = matrix.squares[index - self.rows][0]
        else:
            start = index * self.size + matrix.start
        return place_in(source, start * self.runs)

    def _is_padded(self, shape: tuple[int, ...]) -> bool:
        return self._stride(shape[1]) > shape[1] * self.runs

    def _move(self, name: str, out: int, source: int, shape: tuple[int, ...]) -> Instruction:
        row = self._stride(shape[1])  # of the padded side
        return Instruction(CODES[name], out, row, shape[0], shape[1], a=source, a_row=row)

    def _elementwise(self, name: str, out: int, shape: tuple[int, ...], operands: list) -> Instruction:
        strides = [
            (at, self._stride(wide) if high > 1 else 0, int(wide > 1)) for at, (high, wide) in operands
        ]
        rows, row = shape[0], self._stride(shape[1])
        if all(own in (shape, (1, 1)) for _, own in operands):  # one long row needs only one loop
            strides, rows, row = [(at, 0, int(own == shape)) for at, own in operands], 1, rows * row
        return Instruction(CODES[name], out, row, rows, 0, 0, *chain(*strides))

    def _transpose(
        self, out: tuple[int, int], shape: tuple[int, ...], source: tuple[int, int]
    ) -> Instruction:
        """``out`` and ``source`` are each a start and a stride."""
        self.longest = max(self.longest, shape[1])
        return Instruction(CODES["transpose"], *out, shape[0], shape[1], 0, *source)

    def _product(self, node: Node, out: int, operands: list) -> Iterator[Instruction]:
        (rows, columns), form, ((a, (_, a_columns)), (b, (depth, _))) = node.shape, node.value, operands[:2]
        row, steps = self._stride(columns), (self._stride(a_columns), self.runs)
        a_row, a_step = steps[::-1] if form.transposed else steps
        whole = Instruction(CODES["product"], out, row, rows, columns, depth, a, a_row, a_step, b, row)
        if form.wide:
            import_module(_numba.BLAS_MODULE)  # now, since the loops can't raise
            yield whole._replace(code=CODES["wide_product"])
            return
        if form.scaled:
            whole = whole._replace(scaled=1, alpha=operands[2][0])
        if form.adds:
            whole = whole._replace(adds=1, beta=operands[-2][0], c=operands[-1][0])
        # A symmetric product is computed in strips, each from the diagonal on, and mirrored.
        strip = rows if not form.symmetric else self.lanes if self.runs == 1 else _LANE_STRIP
        for first in range(0, rows, strip):
            offset, height = first * (row + self.runs), min(strip, rows - first)
            corner, sides = out + offset, {"a": a + first * a_row, "b": b + first * self.runs}
            yield whole._replace(
                out=corner, rows=height, columns=columns - first, c=whole.c + offset, **sides
            )
            if below := rows - first - height:
                yield self._transpose(
                    (corner + strip * row, row), (below, strip), (corner + strip * self.runs, row)
                )

    def _instruction(self, node: Node, out: int, operands: list) -> Instruction:
        name, (rows, columns), (a, (_, a_columns)) = node.operation, node.shape, operands[0]
        result, source = (out, self._stride(columns)), (a, self._stride(a_columns))
        if name in ELEMENTWISE:
            return self._elementwise(name, out, node.shape, operands)
        if name == "transpose":
            return self._transpose(result, node.shape, source)
        if name == "orthonormal" and (self.runs > 1 or rows < BLAS_WIDTH):
            name = "householder"
        # More than the matrix takes, or any of the routines asks for.
        length = self._whole_vectors(max(2 * rows * columns + 64 * rows, columns * self._stride(rows)))
        work = self._take(3 * length)
        self.free[3 * length].append(work)
        return Instruction(CODES[name], *result, rows, columns, length, *source, b=work, c=work + length)

    def _computed(self, node: Node, out: int, operands: list) -> Iterable[Instruction]:
        if node.operation == "product":
            return self._product(node, out, operands)
        return [self._instruction(node, out, operands)]

    def write(self, trace: Trace, matrix: Matrix, masked: bool) -> list[Instruction]:
        """``masked``: some lanes may be on another path, so only "store" may write the results."""
        graph = simplified(trace, BLAS_WIDTH if self.runs == 1 else math.inf)
        nodes, uses, unstored = graph.nodes, graph.uses(), dict(graph.results)
        replaced = {new: old for old, new in graph.results}
        places: dict[int, int] = {}
        taken: set[int] = set()  # the nodes that hold scratch space
        written: list[Instruction] = []

        def release(positions: Iterable[int]) -> None:
            for i in positions:
                uses[i] -= 1
                if not uses[i] and i in taken:
                    self.free[self._length(nodes[i].shape)].append(places[i])

        def destination(position: int, shape: tuple[int, ...]) -> int:
            """A result goes straight to its home if the old value there is no longer needed."""
            old = replaced.get(position, -1)
            is_free = old >= 0 and not uses[old] and as_matrix(trace.nodes[old].shape) == shape
            if is_free and not (masked or self._is_padded(shape)):
                del unstored[old]
                return self._home(trace.nodes[old], matrix)
            taken.add(position)
            return self._take(self._length(shape))

        for position, node in nodes.items():
            if node.operation in ("number", "array"):
                places[position] = self._literal(node)
            elif node.operation == "input":
                places[position] = home = self._home(node, matrix)
                # An input that is also a result is copied, since another result may be stored over it.
                if self._is_padded(node.shape) or position in replaced:
                    places[position] = out = self._take(self._length(node.shape))
                    taken.add(position)
                    written.append(self._move("load", out, home, node.shape))
            else:
                first = _read_once(node)
                release(node.operands[first:])
                places[position] = out = destination(position, node.shape)
                written += self._computed(node, out, [(places[i], nodes[i].shape) for i in node.operands])
                release(node.operands[:first])
        for old, new in unstored.items():
            shape, source = as_matrix(trace.nodes[old].shape), places[new]
            if nodes[new].shape != shape:  # one number for a whole matrix
                source = self._extend(self._length(shape))
                written.append(self._elementwise("copy", source, shape, [(places[new], NUMBER)]))
            written.append(self._move("store", self._home(trace.nodes[old], matrix), source, shape))
        release(new for _, new in graph.results)
        return written


def _read_once(node: Node) -> int:
    """From this position on, the node reads each entry of its operands once, and can overwrite it."""
    if node.operation in ELEMENTWISE:
        return 0
    return len(node.operands) - (node.operation == "product" and node.value.adds)


def write_program(rule: Rule, parts: Parts, dtype: np.dtype, runs: int, start: int) -> Program:
    """The matrix rule on ``parts.matrices`` of so many runs, using the scratch array from ``start`` on."""
    writer, instructions = _Writer(rule.slots + rule.scalars, parts.size, dtype, runs, start), []
    for matrix in parts.matrices:
        for choices, trace in matrix_paths(rule, matrix, dtype):
            path = writer.write(trace, matrix, masked=runs > 1 and bool(choices))
            for column, answer in choices:
                constant = place_in("constant", column * runs)
                path.insert(0, Instruction(CODES["skip"], rows=len(path), depth=answer, a=constant))
            instructions += [Instruction(CODES["path"]), *path]
    addresses = [0] * len(LAPACK)
    if any(instruction.code >= CODES["eigenvectors"] for instruction in instructions):
        prefix = "s" if dtype == np.float32 else "d"
        addresses = [
            get_cython_function_address("scipy.linalg.cython_lapack", prefix + name) for name in LAPACK
        ]
    body, first = np.array(instructions, np.intp).ravel(), COUNTING + writer.longest
    header = np.array([first, first + len(body), *addresses, *range(writer.longest)], np.intp)
    return Program(np.concatenate([header, body]), writer.literals, writer.end)
