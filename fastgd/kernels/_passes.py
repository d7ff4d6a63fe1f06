"""Emit a traced rule as vector code. A sum must be complete before it is used, so each sum ends a pass.

The same code serves a single run, whose parameters lie across the lanes, and one run in each lane. The two
differ only in how a scalar is read, written and summed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fastgd._core.tracing import Trace
from fastgd.kernels._operations import OPERATIONS, power
from fastgd.kernels._simd import F64, Pointer, Value, Variable, advance, multiply_add, where
from fastgd.kernels._vectors import total, vectors


class Operands(NamedTuple):
    """What each stage of a step is called with."""

    x: Pointer
    g: Pointer
    state: Pointer
    rates: Pointer
    row: Pointer  # this step's constants
    scratch: Pointer
    table: Pointer  # ``Update.rule``
    size: Value  # of x


class Passes:
    """The schedule of a trace: which pass computes each array, and where it is kept for later passes."""

    def __init__(self, trace: Trace) -> None:
        self.nodes, self.results = trace
        depths: list[int] = []
        for node in self.nodes:
            depths.append(max((depths[i] for i in node.operands), default=0) + (node.operation == "sum"))
        self.last = max(depths)
        self.sums = [
            [i for i, node in enumerate(self.nodes) if node.operation == "sum" and depths[i] == number + 1]
            for number in range(self.last + 1)
        ]
        self.arrays = [(old, new) for old, new in self.results if self.nodes[old].shape and old != new]
        self.first_use: dict[int, int] = {}
        self.last_use: dict[int, int] = {}
        for number, sums in enumerate(self.sums):
            for wanted in [self.nodes[i].operands[0] for i in sums] or [new for _, new in self.arrays]:
                self._use(wanted, number)
        # A result is stored straight to its destination if nothing still needs the old value there.
        self.early = {
            new: old
            for old, new in self.arrays
            if self._outlives_its_pass(new) and self.last_use.get(old, 0) <= self.first_use[new]
        }
        self.in_scratch = [i for i in self.first_use if self._outlives_its_pass(i) and i not in self.early]

    def _use(self, position: int, number: int) -> None:
        if not self.nodes[position].shape:
            return
        self.last_use[position] = number
        if position not in self.first_use:
            self.first_use[position] = number
            for operand in self.nodes[position].operands:
                self._use(operand, number)

    def _outlives_its_pass(self, position: int) -> bool:
        is_computed = position in self.first_use and self.nodes[position].operation != "input"
        return is_computed and self.first_use[position] < self.last_use[position]


class Part:
    """Emits the passes over the parameters from ``start`` to ``stop``."""

    def __init__(self, passes: Passes, operands: Operands, start: Value, stop: Value, in_lanes: bool) -> None:
        self.passes, self.nodes, self.operands = passes, passes.nodes, operands
        self.start, self.stop, self.in_lanes, self.lanes = start, stop, in_lanes, operands.x.lanes
        self.scalars: dict[int, Value] = {}  # the scalar values, as vectors

    def emit(self) -> None:
        for number in range(self.passes.last + 1):
            self._compute_scalars()
            self._emit_pass(number)
        for old, new in self.passes.results:
            if not self.nodes[old].shape:
                value = self.scalars[new]
                (self._place(old) + self.start).store(value if self.in_lanes else value[0])

    def _place(self, position: int) -> Pointer:
        operands = self.operands
        if position in self.passes.in_scratch:
            return operands.scratch + self.passes.in_scratch.index(position) * operands.size
        source, index = self.nodes[self.passes.early.get(position, position)].value
        return getattr(operands, source) + index * operands.size

    def _read_scalar(self, position: int) -> Value:
        source, index = self.nodes[position].value
        width = self.lanes if self.in_lanes else 1
        if source == "size":
            return ((self.stop - self.start) // width).to(self.operands.x.element).spread(self.lanes)
        cell = (
            self.operands.row + index * width if source == "constant" else self._place(position) + self.start
        )
        return cell.load(lanes=width).spread(self.lanes)

    def _apply(self, position: int, values: dict[int, Value]) -> Value:
        name, operands = self.nodes[position][:2]
        if name == "power" and self.nodes[operands[1]].operation == "number":
            return power(values[operands[0]], float.fromhex(self.nodes[operands[1]].value))
        # Choose the fused multiply-add here. LLVM's choice varies with the surrounding code, so a lane's
        # rounding would depend on whether the other lanes have per-parameter rates.
        for side, term in enumerate(operands if name in ("add", "subtract") else ()):
            factors = self.nodes[term].operands
            if self.nodes[term].operation in ("multiply", "square") and all(i in values for i in factors):
                a, b, other = values[factors[0]], values[factors[-1]], values[operands[1 - side]]
                if name == "subtract":
                    a, other = (-a, other) if side else (a, -other)
                return multiply_add(a, b, other)
        return OPERATIONS[name](*(values[i] for i in operands))

    def _compute_scalars(self) -> None:
        """Compute every scalar that depends only on the sums completed so far."""
        for position, node in enumerate(self.nodes):
            if node.shape or position in self.scalars or node.operation == "sum":
                continue
            if node.operation == "number":
                self.scalars[position] = self.operands.x.zeros().like(float.fromhex(node.value))
            elif node.operation == "input":
                self.scalars[position] = self._read_scalar(position)
            elif all(i in self.scalars for i in node.operands):
                self.scalars[position] = self._apply(position, self.scalars)

    def _vectors(self) -> Iterator[tuple[Value, Value | None]]:
        if self.in_lanes:
            return ((offset, None) for offset in advance(Variable(self.start), self.stop, self.lanes))
        return vectors(self.stop, self.lanes, self.start)

    def _emit_pass(self, number: int) -> None:
        passes, zeros = self.passes, self.operands.x.zeros()
        totals = {i: Variable(zeros.to(F64)) for i in passes.sums[number]}  # float32 would round long sums
        now = sorted(i for i, first in passes.first_use.items() if first <= number <= passes.last_use[i])
        stores = [(i, i) for i in (*passes.early, *passes.in_scratch) if passes.first_use[i] == number]
        if number == passes.last:
            stores = [(old, new) for old, new in passes.arrays if passes.early.get(new) != old]
        for offset, mask in self._vectors():
            values = dict(self.scalars)
            for i in now:  # LLVM drops the loads that this pass turns out not to need
                stored = self.nodes[i].operation == "input" or passes.first_use[i] < number
                values[i] = (self._place(i) + offset).load(mask) if stored else self._apply(i, values)
            for i, running in totals.items():
                term = values[self.nodes[i].operands[0]]
                running.value += (term if mask is None else where(mask, term, 0)).to(F64)
            for place, i in stores:
                (self._place(place) + offset).store(values[i], mask)
        for i, running in totals.items():
            summed = running.value if self.in_lanes else total(running.value)
            self.scalars[i] = summed.to(zeros.element).spread(self.lanes)
