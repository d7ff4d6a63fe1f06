"""Explicit SIMD in ordinary Python syntax. This is the only file that emits LLVM IR.

A ``@routine`` runs once, while the kernel that calls it compiles. Its arguments are then ``Value`` and
``Pointer`` objects, whose operators emit instructions. So a Python ``for`` unrolls and a Python ``if``
specialises, while ``loop`` and ``when`` happen at run time. A Python number takes the type of the other
operand, and scalars are broadcast across the lanes of a vector.
"""

import contextlib
import functools
import hashlib
import inspect
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from fastgd.kernels import _numba

# Narrower hardware runs each 32-byte vector as two halves.
VECTOR_BYTES = 64 if "+avx512dq" in _numba.cpu_features() else 32
REGISTERS = 32 if VECTOR_BYTES == 64 else 16

F32, F64 = ir.FloatType(), ir.DoubleType()
BOOL, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))

_builders: list[Any] = []  # Numba compiles under one global lock


def _emit() -> Any:
    return _builders[-1]


@contextlib.contextmanager
def _emitting(builder: Any) -> Iterator[None]:
    _builders.append(builder)
    try:
        yield
    finally:
        _builders.pop()


def _bits(element: Any) -> int:
    return element.width if isinstance(element, ir.IntType) else 32 if element == F32 else 64


def _shaped(element: Any, lanes: int) -> Any:
    return ir.VectorType(element, lanes) if lanes > 1 else element


def _call(name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return _emit().call(_numba.declare_function(_emit().module, signature, name), args)


def _operator(on_floats: str, on_integers: str, swap: bool = False) -> Callable[[Any, Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        a, b = _unify(other, self) if swap else _unify(self, other)
        if a.is_float:
            return Value(getattr(_emit(), on_floats)(a.ir, b.ir, flags=("contract",)))
        return Value(getattr(_emit(), on_integers)(a.ir, b.ir))

    return apply


def _comparison(symbol: str) -> Callable[[Any, Any], Any]:
    def compare(self: "Value", other: Any) -> "Value":
        a, b = _unify(self, other)
        on_floats = _emit().fcmp_unordered if symbol == "!=" else _emit().fcmp_ordered
        return Value((on_floats if a.is_float else _emit().icmp_signed)(symbol, a.ir, b.ir))

    return compare


class Value:
    """A float, integer or truth value, or a vector of them."""

    def __init__(self, value: Any) -> None:
        self.ir = value
        self.lanes = getattr(value.type, "count", 1)
        self.element = getattr(value.type, "element", value.type)
        self.is_float = not isinstance(self.element, ir.IntType)
        self.bits = _bits(self.element)
        self.suffix = f"v{self.lanes}" * (self.lanes > 1) + f"{'f' if self.is_float else 'i'}{self.bits}"

    __add__, __radd__ = _operator("fadd", "add"), _operator("fadd", "add", swap=True)
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __mul__, __rmul__ = _operator("fmul", "mul"), _operator("fmul", "mul", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", swap=True)
    __floordiv__, __mod__ = _operator("", "udiv"), _operator("", "urem")
    __and__, __or__, __xor__ = _operator("", "and_"), _operator("", "or_"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("this value exists only at run time: use when() or where()")

    def __neg__(self) -> "Value":
        return Value(_emit().fneg(self.ir)) if self.is_float else 0 - self

    def __invert__(self) -> "Value":
        return Value(_emit().not_(self.ir))

    def __abs__(self) -> "Value":
        return _builtin("fabs", self)

    def __getitem__(self, lane: int) -> "Value":
        return Value(_emit().extract_element(self.ir, I32(lane)))

    def like(self, number: float) -> "Value":
        return constant(number, self.element, self.lanes)

    def to(self, element: Any) -> "Value":
        """The same number in another type."""
        if element == self.element:
            return self
        if isinstance(element, ir.IntType):
            widen = _emit().zext if self.element == BOOL else _emit().sext
            convert = (
                _emit().fptosi if self.is_float else widen if element.width > self.bits else _emit().trunc
            )
        elif self.is_float:
            convert = _emit().fpext if element == F64 else _emit().fptrunc
        else:
            convert = _emit().uitofp if self.element == BOOL else _emit().sitofp
        return Value(convert(self.ir, _shaped(element, self.lanes)))

    def reinterpret(self) -> "Value":
        """A float's bits as an integer, or the reverse."""
        element = ir.IntType(self.bits) if self.is_float else F32 if self.bits == 32 else F64
        return Value(_emit().bitcast(self.ir, _shaped(element, self.lanes)))

    def spread(self, lanes: int) -> "Value":
        if self.lanes == lanes:
            return self
        first = Value(_emit().insert_element(_shaped(self.element, lanes)(ir.Undefined), self.ir, I32(0)))
        return shuffle(first, first, [0] * lanes)


def constant(number: float, element: Any = I64, lanes: int = 1) -> Value:
    scalar = element(number if isinstance(element, ir.IntType) else float(number))
    return Value(_shaped(element, lanes)([scalar] * lanes) if lanes > 1 else scalar)


def _value(operand: Any) -> Value:
    return (
        operand if isinstance(operand, Value) else constant(operand, F64 if type(operand) is float else I64)
    )


def _unify(*operands: Any) -> list[Value]:
    values = [operand for operand in operands if isinstance(operand, Value)] or [_value(operands[0])]
    element, lanes = values[0].element, max(value.lanes for value in values)
    return [x.spread(lanes) if isinstance(x, Value) else constant(x, element, lanes) for x in operands]


def _builtin(name: str, *operands: Any) -> Value:
    values = _unify(*operands)
    return Value(_call(f"llvm.{name}.{values[0].suffix}", values[0].ir.type, *(value.ir for value in values)))


sqrt = functools.partial(_builtin, "sqrt")
copysign = functools.partial(_builtin, "copysign")
multiply_add = functools.partial(_builtin, "fmuladd")  # fused where the hardware can
exact_multiply_add = functools.partial(_builtin, "fma")  # always rounded once, in software if need be


def where(condition: Value, yes: Any, no: Any) -> Value:
    yes, no = _unify(yes, no)
    lanes = max(condition.lanes, yes.lanes)
    return Value(_emit().select(condition.ir, yes.spread(lanes).ir, no.spread(lanes).ir))


def at_most(x: Any, limit: Any) -> Value:
    """The smaller of the two. A NaN in ``x`` stays."""
    x, limit = _unify(x, limit)
    return where(limit < x, limit, x)


def at_least(x: Any, limit: Any) -> Value:
    """The larger of the two. A NaN in ``x`` stays."""
    x, limit = _unify(x, limit)
    return where(limit > x, limit, x)


def shuffle(a: Value, b: Value, picks: Sequence[int]) -> Value:
    """Lanes picked by position from ``a`` followed by ``b``."""
    if len(picks) == 1:
        return a[picks[0]]
    return Value(_emit().shuffle_vector(a.ir, b.ir, ir.VectorType(I32, len(picks))(list(picks))))


def join(parts: Sequence[Value]) -> Value:
    """Build one vector from scalars, or from shorter vectors whose number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].lanes > 1:
        low, high = join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])
        return shuffle(low, high, range(2 * low.lanes))
    vector = _shaped(parts[0].element, len(parts))(ir.Undefined)
    for lane, scalar in enumerate(parts):
        vector = _emit().insert_element(vector, scalar.ir, I32(lane))
    return Value(vector)


def compress(vector: Value, mask: Value) -> tuple[Value, Value]:
    """The 32-bit integers under ``mask``, moved to the first lanes, and their count. It needs AVX-512."""
    operands = vector.ir, vector.like(0).ir, mask.ir
    packed = _call(f"llvm.x86.avx512.mask.compress.{vector.suffix}", vector.ir.type, *operands)
    bits = Value(_emit().zext(_emit().bitcast(mask.ir, ir.IntType(mask.lanes)), I64))
    return Value(packed), _builtin("ctpop", bits)


def is_wide_single(x: Value) -> bool:
    """Whether x is 16 float32 lanes, as the AVX-512 instructions below require."""
    return x.element == F32 and x.lanes == 16


def _unmasked(name: str, x: Value, *others: Any) -> Value:
    all_lanes = x.like(0).ir, I16(-1), I32(4)
    return Value(_call(f"llvm.x86.avx512.mask.{name}.ps.512", x.ir.type, x.ir, *others, *all_lanes))


def past_nearest_half(x: Value) -> Value:
    """``x - round(2x) / 2``, and zero for an infinity."""
    return _unmasked("reduce", x, I32(0b0001_1000))


def past_floor(x: Value) -> Value:
    """``x - floor(x)``, and zero for an infinity."""
    return _unmasked("reduce", x, I32(0b0000_1001))


def size_at_most(x: Value, limit: float) -> Value:
    """``min(abs(x), limit)``."""
    return _unmasked("range", x, x.like(limit).ir, I32(0b1010))


def scaled(x: Value, exponent: Value) -> Value:
    """``x * 2 ** floor(exponent)``."""
    return _unmasked("scalef", x, exponent.ir)


def lookup(table: Sequence[float], index: Value) -> Value:
    """Look up each lane in a table of 32 numbers, by the low five bits of its index."""
    low, high = (ir.VectorType(F32, 16)(list(table[i : i + 16])) for i in (0, 16))
    return Value(_call("llvm.x86.avx512.vpermi2var.ps.512", low.type, low, index.ir, high))


def lane_numbers(lanes: int) -> Value:
    """0, 1, 2, ... as 32-bit integers."""
    return Value(ir.VectorType(I32, lanes)(list(range(lanes))))


def first_lanes(count: Value, lanes: int) -> Value:
    """A mask that is true in the first ``count`` lanes."""
    return lane_numbers(lanes) < count.to(I32)


@dataclass
class Pointer:
    """An address in an array. ``size`` and ``width`` (its last dimension) describe the whole array."""

    ir: Any
    element: Any
    size: Any = None
    width: Any = None
    abreast: int = 1  # how many of the processor's vectors it reads as one

    @property
    def lanes(self) -> int:
        return self.abreast * VECTOR_BYTES * 8 // _bits(self.element)

    @property
    def address(self) -> Value:
        return Value(_emit().ptrtoint(self.ir, I64))

    def __add__(self, offset: Any) -> "Pointer":
        stays = isinstance(offset, int) and not offset
        address = self.ir if stays else _emit().gep(self.ir, [_value(offset).ir])
        return Pointer(address, self.element, abreast=self.abreast)

    def moved(self, old: "Pointer", new: "Pointer") -> "Pointer":
        """The address that lies as far past ``new`` as this one lies past ``old``."""
        place = _emit().gep(new._as(I8), [(self.address - old.address).ir])
        return Pointer(_emit().bitcast(place, self.ir.type), self.element)

    def widened(self, abreast: int) -> "Pointer":
        """Read several vectors as one, so that their independent instructions hide each other's latency."""
        return Pointer(self.ir, self.element, abreast=abreast)

    def __getitem__(self, offset: Any) -> Value:
        return Value(_emit().load((self + offset).ir))

    def __setitem__(self, offset: Any, value: Value) -> None:
        (self + offset).store(value.to(self.element))

    def _as(self, shape: Any) -> Any:
        return _emit().bitcast(self.ir, shape.as_pointer())

    def zeros(self) -> Value:
        return constant(0, self.element, self.lanes)

    def load(self, mask: Value | None = None, lanes: int | None = None) -> Value:
        """One vector. Lanes outside ``mask`` touch no memory, and read as zero."""
        zeros = constant(0, self.element, lanes or self.lanes)
        if mask is None:
            return Value(_emit().load(self._as(zeros.ir.type), align=4))
        operands = self._as(zeros.ir.type), I32(4), mask.ir, zeros.ir
        return Value(_call(f"llvm.masked.load.{zeros.suffix}.p0", zeros.ir.type, *operands))

    def store(self, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            _emit().store(value.ir, self._as(value.ir.type), align=4)
        else:
            operands = value.ir, self._as(value.ir.type), I32(4), mask.ir
            _call(f"llvm.masked.store.{value.suffix}.p0", ir.VoidType(), *operands)

    def prefetch(self) -> None:
        """Prefetch this cache line. Any address is safe."""
        _call("llvm.prefetch.p0", ir.VoidType(), self._as(I8), I32(0), I32(3), I32(1))


def pointer_at(address: Value, dtype: Any, size: Value, width: Value) -> Pointer:
    """A pointer to an array whose elements have the Numba type ``dtype``."""
    element = {types.float32: F32, types.float64: F64, types.int64: I64}[dtype]
    return Pointer(_emit().inttoptr(address.ir, element.as_pointer()), element, size, width)


def either(condition: Value, yes: Pointer, no: Pointer) -> Pointer:
    return Pointer(_emit().select(condition.ir, yes.ir, no.ir), yes.element)


class Variable:
    """A value that changes inside a ``loop`` or a ``when``."""

    def __init__(self, initial: Any) -> None:
        initial = _value(initial)
        self._slot = _numba.stack_slot(_emit(), initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(_emit().load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        _emit().store(new.ir, self._slot)

    def add_product(self, a: Any, b: Any) -> None:
        self.value = multiply_add(a, b, self.value)


def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """``for _ in repeat(condition):`` is ``while`` at run time."""
    builder = _emit()
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().ir, body, after)
    builder.position_at_end(body)
    yield
    builder.branch(test)
    builder.position_at_end(after)


def advance(position: Variable, stop: Any, step: Any) -> Iterator[Value]:
    """Move ``position`` on by ``step`` for as long as a whole step fits before ``stop``."""
    for _ in repeat(lambda: position.value + step <= stop):
        yield position.value
        position.value += step


def loop(stop: Any, step: Any = 1) -> Iterator[Value]:
    """``range(0, stop, step)`` at run time, in whole steps only."""
    return advance(Variable(0), stop, step)


def when(condition: Value) -> Any:
    """``with when(condition):`` is ``if`` at run time."""
    return _emit().if_then(condition.ir)


def stack_array(count: int, element: Any = I64) -> Pointer:
    """An array of this many integers, on the stack."""
    return Pointer(_numba.stack_slot(_emit(), element, count), element)


def call_address(address: Value, *args: Pointer | Value) -> None:
    """Call a C function that returns nothing."""
    signature = ir.FunctionType(ir.VoidType(), [arg.ir.type for arg in args])
    _emit().call(_emit().inttoptr(address.ir, signature.as_pointer()), [arg.ir for arg in args])


def gemm(
    transposed: str, m: Value, n: Value, k: Value, *matrices: tuple[Pointer, Value], add: Value | None = None
) -> Value:
    """BLAS's column-major ``C = op(A) op(B)``, or ``+=``, from (pointer, leading dimension) for A, B and C.

    Returns zero unless BLAS can't be loaded, which ``workspace`` rules out before any tile runs.
    """
    element = matrices[0][0].element
    factors = constant(1, element), constant(0, element) if add is None else add.to(element)
    alpha, beta = (_emit().bitcast(Variable(factor)._slot, I8.as_pointer()) for factor in factors)
    a, b, c = ((pointer._as(I8), leading.ir) for pointer, leading in matrices)
    letters = (I8(ord(letter)) for letter in ("s" if element == F32 else "d") + transposed)
    return Value(_call(_numba.GEMM_SYMBOL, I32, *letters, m.ir, n.ir, k.ir, alpha, *a, *b, beta, *c))


def _map_leaves(argument: Any, change: Callable[[Any], Any]) -> Any:
    """``argument`` with ``change`` applied to each LLVM value in it."""
    if isinstance(argument, bool):  # it specialises the routine, and is no argument at run time
        return argument
    if isinstance(argument, tuple):
        return getattr(type(argument), "_make", tuple)(_map_leaves(part, change) for part in argument)
    if isinstance(argument, Pointer):
        # LLVM drops the unused ones, and every pointer gives the same signature.
        shape = _map_leaves(tuple(0 if n is None else n for n in (argument.size, argument.width)), change)
        return Pointer(change(argument.ir), argument.element, *shape)
    return Value(change(_value(argument).ir))


def _call_outlined(body: Callable[..., Any], results: int, args: tuple[Any, ...]) -> list[Value]:
    """Call ``body`` as a function of its own, which each module emits once for each set of types."""
    leaves: list[Any] = []
    _map_leaves(args, lambda leaf: leaves.append(leaf) or leaf)  # type: ignore[func-returns-value]
    signature = ir.FunctionType(ir.LiteralStructType([F64] * results), [leaf.type for leaf in leaves])
    elements = [str(getattr(arg, "element", arg)) for arg in args if isinstance(arg, Pointer | bool)]
    name = f"{body.__qualname__}.{hashlib.sha256(f'{signature}{elements}'.encode()).hexdigest()[:8]}"
    function = _numba.declare_function(_emit().module, signature, name)
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("optsize")  # these loops are already unrolled and vectorised
        function.attributes.add("noinline")  # copies would only lengthen the compile
        parameters = iter(function.args)
        with _emitting(ir.IRBuilder(function.append_basic_block())):
            returned = body(*_map_leaves(args, lambda _: next(parameters)))
            packed = signature.return_type(ir.Undefined)
            for index in range(results):
                value = returned[index] if results > 1 else returned
                packed = _emit().insert_value(packed, _value(value).to(F64).ir, index)
            _emit().ret(packed)
    packed = _emit().call(function, leaves)
    return [Value(_emit().extract_value(packed, index)) for index in range(results)]


def emitted_once(body: Callable[[Value], Value]) -> Callable[[Value], Value]:
    """Emit a long formula once, as a function that LLVM inlines. That compiles faster than repeating it."""

    def call(x: Value) -> Value:
        signature = ir.FunctionType(x.ir.type, [x.ir.type])
        function = _numba.declare_function(_emit().module, signature, f"{body.__qualname__}.{x.suffix}")
        if function.is_declaration:
            function.linkage = "internal"
            function.attributes.add("alwaysinline")
            with _emitting(ir.IRBuilder(function.append_basic_block())):
                _emit().ret(body(Value(function.args[0])).ir)
        return Value(_emit().call(function, [x.ir]))

    return call


def _from_numba(context: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("routines take C-ordered arrays")
        data, size, width = _numba.array_parts(context, _emit(), kind, value)
        return Pointer(data, _numba.element_type(context, kind), Value(size), Value(width))
    if isinstance(kind, types.CPointer):
        return Pointer(value, _numba.element_type(context, kind))
    if isinstance(kind, types.BaseTuple):
        parts = (_from_numba(context, part, _emit().extract_value(value, i)) for i, part in enumerate(kind))
        return _numba.make_record(kind, parts)
    return None if kind == types.none else Value(value)


def in_place_of(
    function: Callable[..., Any], result_type: Callable[..., Any], emit: Callable[..., Any]
) -> None:
    """Lower compiled calls of ``function`` to ``emit(site, *arguments)``, if ``result_type`` gives a type."""
    signature = inspect.signature(function)

    def typer(*kinds: Any, **named: Any) -> Any:
        return result_type(*signature.bind(*kinds, **named).args)

    def generate(*parts: Any) -> Any:
        context, builder, call, args = site = _numba.CallSite(*parts)
        with _emitting(builder):
            results = emit(site, *map(functools.partial(_from_numba, context), call.args, args))
        return _numba.returned(context, builder, call.return_type, results)

    typer.__signature__ = signature  # type: ignore[attr-defined]
    type_callable(function)(lambda _: typer)
    lower_builtin(function, types.VarArg(types.Any))(generate)


def _intrinsic(body: Callable[..., Any], result_type: Callable[..., Any], run: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _numba.optimise_once(context)
        with _emitting(builder):
            results = run(*map(functools.partial(_from_numba, context), signature.args, args))
        return _numba.returned(context, builder, signature.return_type, [result.ir for result in results])

    def typer(_: Any, *kinds: Any) -> Any:
        return result_type(*kinds)(*map(types.unliteral, kinds)), generate

    typer.__name__, typer.__qualname__ = body.__name__, body.__qualname__
    typer.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
            for name in ("typing_context", *inspect.signature(body).parameters)
        ]
    )
    return intrinsic(typer)


def routine(results: int = 0, in_place: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Decorate vector code that returns ``results`` float64 values.

    Kernels call the routine, and other routines call its ``.emit``. With ``in_place``, it is emitted inline,
    so its arguments are not copied, and it must return a tuple.
    """

    def decorate(body: Callable[..., Any]) -> Any:
        def emit(*args: Any) -> list[Value]:
            return list(body(*args)) if in_place else _call_outlined(body, results, args)

        kind = types.UniTuple(types.float64, results) if results > 1 else (types.none, types.float64)[results]
        entry = _intrinsic(body, lambda *_: kind, emit)
        entry.emit = emit
        return entry

    return decorate


def scalar_function(body: Callable[[Value], Value]) -> Any:
    """Make ``body`` a function of one float, emitted inline so that LLVM can vectorise the loop around it."""
    return _intrinsic(body, lambda kind: kind, lambda x: [body(x)])


def _swap_float_mode(change: Callable[[Value, int], Value]) -> Value:
    """Set this thread's mode to ``change(mode, the bits that flush)``, and return the old one."""
    machine = platform.machine().lower()
    if machine in ("x86_64", "amd64"):
        mode = Variable(constant(0, I32))
        slot = _emit().bitcast(mode._slot, I8.as_pointer())
        _call("llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        before = mode.value
        mode.value = change(before, 0x8040)  # MXCSR.FTZ and MXCSR.DAZ
        _call("llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
    elif machine in ("aarch64", "arm64"):
        before = Value(_call("llvm.aarch64.get.fpcr", I64))
        _call("llvm.aarch64.set.fpcr", ir.VoidType(), change(before, 1 << 24).ir)  # FPCR.FZ
    else:
        before = constant(0)
    return before.to(F64)


@routine(results=1)
def flush_subnormals() -> Value:
    """Treat subnormal numbers as zero on this thread; they can be many times slower. Returns the old mode."""
    return _swap_float_mode(lambda mode, flush: mode | flush)


@routine()
def restore_float_mode(mode: Value) -> None:
    _swap_float_mode(lambda current, _: mode.to(current.ir.type))
