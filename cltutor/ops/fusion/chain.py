"""A chain is a tuple of FusedOps, each of which may read the results of those before it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cltutor.core.errors import ArgumentError
from cltutor.ops.fusion.functions import FUNCTIONS

BOOL, FLOAT32 = np.dtype(bool), np.dtype(np.float32)


@dataclass(frozen=True)
class Input:
    """A tensor that the chain reads."""

    index: int


@dataclass(frozen=True)
class Result:
    """Result 0 is the value that the kernel has computed, and result n that of the nth FusedOp."""

    index: int


@dataclass(frozen=True)
class Scalar:
    value: bool | int | float = field(compare=False)
    key: str = field(init=False, repr=False)  # tells 1 from 1.0, and 0.0 from -0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", repr(self.value))


Source = Input | Result | Scalar


@dataclass(frozen=True)
class FusedOp:
    function: str  # a key of FUNCTIONS
    arguments: tuple[Source, ...]
    dtype: str | None = None  # the result is converted to this type

    def __post_init__(self) -> None:
        if self.function not in FUNCTIONS:
            names = ", ".join(FUNCTIONS)
            raise ArgumentError(f"function must be one of {names}; got {self.function!r}")
        if len(self.arguments) != (expected := FUNCTIONS[self.function].argument_count):
            raise ArgumentError(
                f"{self.function} takes {expected} arguments; got {len(self.arguments)}"
            )


Chain = tuple[FusedOp, ...]


def count_inputs(chain: Chain) -> int:
    indices = (a.index for op in chain for a in op.arguments if isinstance(a, Input))
    return 1 + max(indices, default=-1)


def join_chains(first: Chain, second: Chain, reads_result: Sequence[bool]) -> Chain:
    """Append `second`, whose input i is the result of `first` if `reads_result[i]`."""

    def renumber(source: Source) -> Source:
        match source:
            case Result(index):
                return Result(len(first) + index)
            case Input(index) if reads_result[index]:
                return Result(len(first))
            case Input(index):
                return Input(count_inputs(first) + index - sum(reads_result[:index]))
        return source

    return first + tuple(replace(op, arguments=tuple(map(renumber, op.arguments))) for op in second)


def replace_inputs(chain: Chain, sources: Sequence[Source]) -> Chain:
    """Return `chain` reading `sources[i]` in place of its input i."""

    def get_source(source: Source) -> Source:
        return sources[source.index] if isinstance(source, Input) else source

    return tuple(replace(op, arguments=tuple(map(get_source, op.arguments))) for op in chain)


class OpTypes(NamedTuple):
    argument_dtype: np.dtype  # the arguments are converted to this type
    result_dtype: np.dtype


def infer_types(
    chain: Chain, value_dtype: np.dtype, input_dtypes: Sequence[np.dtype]
) -> list[OpTypes]:
    """Return the types of each result, from 0 on, by NumPy's rules with float32 for float64."""
    types = [OpTypes(value_dtype, value_dtype)]

    def get_type(source: Source) -> np.dtype | float:
        if isinstance(source, Scalar):
            return source.value  # NumPy lets a Python number take the other operand's type
        is_input = isinstance(source, Input)
        return input_dtypes[source.index] if is_input else types[source.index].result_dtype

    for op in chain:
        function = FUNCTIONS[op.function]
        promoted = op.arguments[1:] if op.function == "where" else op.arguments
        dtype = np.result_type(*map(get_type, promoted))
        if function.for_floats is None:
            dtype = BOOL
        elif dtype == np.float64 or (dtype.kind != "f" and function.for_integers is None):
            dtype = FLOAT32
        for source in promoted:
            if isinstance(source, Scalar) and dtype.kind in "iu":
                _check_range(source, dtype, op)
        default_dtype = BOOL if function.returns_bool else dtype
        types.append(OpTypes(dtype, np.dtype(op.dtype or default_dtype)))
    return types


def _check_range(scalar: Scalar, dtype: np.dtype, op: FusedOp) -> None:
    if not np.iinfo(dtype).min <= scalar.value <= np.iinfo(dtype).max:
        raise ArgumentError(
            f"the argument {scalar.value} of {op.function} is outside the range of {dtype}; "
            "convert the other operand to a wider type"
        )
