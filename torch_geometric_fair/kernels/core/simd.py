"""Vectors of 16 floats for numba kernels.

The auto-vectoriser leaves a scalar tail on rows as short as ours. LLVM maps these vectors to
whatever registers the processor has. The signatures below are numba's: a typing context, then
the types of the arguments that a kernel passes.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
BYTES = 128
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ("contract", "reassoc", "nsz")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def aligned_empty(rows: int, width: int) -> np.ndarray:
    """A float32 matrix whose rows hold whole vectors and start on cache lines."""
    size = rows * padded(width)
    memory = np.empty(size + LANES, np.float32)
    start = -memory.ctypes.data % (4 * LANES) // 4
    return memory[start : start + size].reshape(rows, padded(width))


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    matrix = aligned_empty(rows, width)
    matrix.fill(0)
    return matrix


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of ``matrix[row, column]``, for the first three arguments."""
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    row, column = (context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2))
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    return builder.gep(matrix.data, [offset])


def _is_float_matrix(matrix: Any) -> bool:
    return bool(matrix.dtype == types.float32 and matrix.ndim == 2 and matrix.layout == "C")


def _call(builder: Any, name: str, result: Any, args: list[Any], **options: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, shape, name), args, **options
    )


def _prefetch(builder: Any, address: Any) -> None:
    for_reading, keep_close, is_data = _INT(0), _INT(3), _INT(1)
    arguments = [builder.bitcast(address, cgutils.voidptr_t), for_reading, keep_close, is_data]
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (_lanes(matrix, row, column), emit) if _is_float_matrix(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[3], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (types.void(matrix, row, column, vector), emit) if _is_float_matrix(matrix) else None


@intrinsic
def add_four(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Adds the first four lanes to ``matrix[row, column : column + 4]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        four = builder.shuffle_vector(args[3], args[3], ir.VectorType(_INT, 4)([0, 1, 2, 3]))
        address = builder.bitcast(
            _address(context, builder, signature, args), four.type.as_pointer()
        )
        builder.store(builder.fadd(builder.load(address, align=4), four), address, align=4)

    return (types.void(matrix, row, column, vector), emit) if _is_float_matrix(matrix) else None


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Asks for the cache line of ``matrix[row, column]``. Never faults, even out of range."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _prefetch(builder, _address(context, builder, signature, args))

    return types.void(matrix, row, column), emit


@intrinsic
def prefetch_item(typing: Any, vector: Any, index: Any) -> Any:
    """As :func:`prefetch`, for ``vector[index]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        offset = context.cast(builder, args[1], signature.args[1], types.intp)
        _prefetch(builder, builder.gep(data, [offset]))

    return types.void(vector, index), emit


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = context.cast(builder, args[0], signature.args[0], types.float32)
        first = builder.insert_element(_VECTOR(None), value, _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))

    return _lanes(number), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(0)
        return _call(builder, name, ir.FloatType(), [zero, args[0]], fastmath=_FLAGS)

    return types.float32(vector), emit


@intrinsic
def magnitude(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fabs.v{LANES}f32", _VECTOR, list(args))

    return _lanes(vector), emit


@intrinsic
def times_sign(typing: Any, vector: Any, other: Any) -> Any:
    """``vector * sign(other)``, where the sign of 0 is 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.VectorType(_INT, LANES)
        value, signs = (builder.bitcast(arg, bits) for arg in args)
        flipped = builder.xor(value, builder.and_(signs, bits([_INT(-(2**31))] * LANES)))
        is_zero = builder.fcmp_ordered("==", args[1], _VECTOR(None))
        return builder.select(is_zero, _VECTOR(None), builder.bitcast(flipped, _VECTOR))

    return _lanes(vector, other), emit


@intrinsic
def byte_distance(typing: Any, left: Any, row: Any, column: Any, right: Any, other: Any) -> Any:
    """The L1 distance of ``BYTES`` bytes from ``left[row, column]`` and ``right[other, column]``.

    LLVM knows this pattern as one instruction for each register.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow, wide = ir.VectorType(ir.IntType(8), BYTES), ir.VectorType(_INT, BYTES)
        both = []
        for places in ((0, 1, 2), (3, 4, 2)):
            own = types.void(*(signature.args[i] for i in places))
            address = _address(context, builder, own, [args[i] for i in places])
            loaded = builder.load(builder.bitcast(address, narrow.as_pointer()), align=1)
            both.append(builder.zext(loaded, wide))
        gaps = _call(builder, f"llvm.abs.v{BYTES}i32", wide, [builder.sub(*both), cgutils.true_bit])
        return _call(builder, f"llvm.vector.reduce.add.v{BYTES}i32", _INT, [gaps])

    return types.int32(left, row, column, right, other), emit


def _define_operator(symbols: list[Callable[..., Any]], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=_FLAGS)

        return _lanes(left, right), emit

    def select(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None

    for symbol in symbols:
        overload(symbol, strict=False, jit_options={"forceinline": True})(select)


_define_operator([operator.add, operator.iadd], "fadd")
_define_operator([operator.sub, operator.isub], "fsub")
_define_operator([operator.mul], "fmul")
