"""Turn the traces of a matrix rule into a program for the interpreter, and plan its scratch array."""

from collections import Counter, defaultdict
from collections.abc import Iterator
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
from fastgd.kernels._matrix_interpreter import CODES, COUNTING, ELEMENTWISE, LAPACK, SOURCES, Instruction
from fastgd.kernels._products import BLAS_WIDTH
from fastgd.kernels._simd import VECTOR_BYTES

_LANE_STRIP = 4  # rows, which make whole blocks of a product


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


def _symmetric(nodes: dict[int, Node]) -> set[int]:
    """The products XᵀX and XXᵀ, and the square of any of those."""
    found: set[int] = set()
    for position, node in nodes.items():
        if node.operation == "product":
            left, right = node.operands
            if node.value == "transposed":
                is_symmetric = left == right
            else:
                is_symmetric = nodes[right][:2] == ("transpose", (left,)) or (left == right and left in found)
            found |= {position} if is_symmetric else set()
    return found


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

    def _move(self, name: str, out: int, node: Node, matrix: Matrix) -> Instruction:
        source, index = node.value
        if source == "constant":
            start = index
        elif source == "state" and index >= self.rows:
            start = matrix.squares[index - self.rows][0]
        else:
            start = index * self.size + matrix.start
        result = out, self._stride(node.shape[1]), node.shape[0], node.shape[1]
        return Instruction(CODES[name], *result, a=start * self.runs, b=SOURCES.index(source))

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

    def _product(self, node: Node, out: int, operands: list, is_symmetric: bool) -> Iterator[Instruction]:
        (rows, columns), ((a, (_, a_columns)), (b, (depth, _))) = node.shape, operands
        row, steps = self._stride(columns), (self._stride(a_columns), self.runs)
        a_row, a_step = steps[::-1] if node.value == "transposed" else steps
        whole = Instruction(CODES["product"], out, row, rows, columns, depth, a, a_row, a_step, b, row)
        if self.runs == 1 and min(rows, columns, depth) >= BLAS_WIDTH:
            import_module(_numba.BLAS_MODULE)  # now, since the loops can't raise
            yield whole._replace(code=CODES["wide_product"])
            return
        # A symmetric product is worked out in strips, each from the diagonal on, and mirrored.
        strip = rows if not is_symmetric else self.lanes if self.runs == 1 else _LANE_STRIP
        for first in range(0, rows, strip):
            corner, height = out + first * (row + self.runs), min(strip, rows - first)
            yield whole._replace(
                out=corner, rows=height, columns=columns - first, a=a + first * a_row, b=b + first * self.runs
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

    def write(self, trace: Trace, matrix: Matrix) -> list[Instruction]:
        nodes, results = _simplified(trace)
        uses = Counter([*(i for node in nodes.values() for i in node.operands), *(new for _, new in results)])
        places: dict[int, int] = {}
        written: list[Instruction] = []
        symmetric = _symmetric(nodes)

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
            operands = [(places[i], nodes[i].shape) for i in node.operands]
            if node.operation == "input":
                written.append(self._move("load", out, node, matrix))
            elif node.operation == "product":
                written += self._product(node, out, operands, position in symmetric)
            else:
                written.append(self._instruction(node, out, operands))
            release(() if in_place else node.operands)
        for old, new in results:
            target, out = trace.nodes[old]._replace(shape=as_matrix(trace.nodes[old].shape)), places[new]
            if nodes[new].shape != target.shape:  # one number for a whole matrix
                out = self._extend(self._length(target.shape))
                written.append(self._elementwise("copy", out, target.shape, [(places[new], (1, 1))]))
            written.append(self._move("store", out, target, matrix))
        release(tuple(new for _, new in results))
        return written


def write_program(rule: Rule, parts: Parts, dtype: np.dtype, runs: int, start: int) -> Program:
    """The matrix rule on ``parts.matrices`` of so many runs, using the scratch array from ``start`` on."""
    writer, instructions = _Writer(rule.slots + rule.scalars, parts.size, dtype, runs, start), []
    for matrix in parts.matrices:
        for choices, trace in matrix_paths(rule, matrix, dtype):
            path = writer.write(trace, matrix)
            for column, answer in choices:
                path.insert(0, Instruction(CODES["skip"], rows=len(path), a=column * runs, b=answer))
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
