"""A Case is one test of an exercise's kernels: launches, arguments and expected results."""

from __future__ import annotations

import copy
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cltutor.core.errors import ArgumentError
from cltutor.grading.budgets import Budget
from cltutor.grading.launches import KernelLaunch, WorkSize
from cltutor.tracer.frontend.source import Defines

# Until a kernel's parameters say otherwise, NumPy's default types become C's float and int.
_DEFAULT_DTYPES = {"float64": np.dtype(np.float32), "int64": np.dtype(np.int32)}

# For results that pass through exp or a division, which may be the `native_` kind.
NATIVE_MATH_TOLERANCE = 1e-3
MAX_LISTED_LAUNCHES, MAX_LISTED_VALUES = 3, 14  # in a verdict


def distinct(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Random floats between -2 and 2, no two alike, and short enough to read in a picture."""
    count = max(100, math.prod(shape))
    odd = 2 * rng.choice(2 * count, shape, replace=False) + 1
    return (odd / count - 2).astype(np.float32)


def get_magnitudes(values: np.ndarray) -> np.ndarray:
    """Return the absolute values of the finite, non-zero elements."""
    return np.abs(values[np.isfinite(values) & (values != 0)])


def estimate_scale(magnitudes: np.ndarray) -> float:
    """Return the 90th percentile, which a few outliers do not move; 1 if there are no values."""
    return float(np.sort(magnitudes)[(len(magnitudes) - 1) * 9 // 10]) if len(magnitudes) else 1.0


def _convert_array(values: ArrayLike, dtype: np.dtype | None) -> np.ndarray:
    """Return `values` as elements of `dtype`. Records and complex numbers keep their layout."""
    array = np.array(values, order="C", ndmin=1)
    if dtype is None or not {array.dtype.kind, dtype.kind} <= set("biuf"):
        with np.errstate(over="ignore"):
            return array.astype(_DEFAULT_DTYPES.get(array.dtype.name, array.dtype))
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(dtype)
    if dtype.kind != "f" and (is_lost := converted != array).any():
        raise ArgumentError(f"the kernel declares {dtype}, which cannot hold {array[is_lost][0]}")
    return converted


class Output:
    """A buffer that the kernel must fill. Unless `initial` is given, it starts out poisoned.

    A float may differ from `expected` by `tolerance * (abs(expected) + scale)`. By default,
    `scale` is the typical magnitude of `expected`. `mistakes` maps the explanation of a common
    mistake to the result that the mistake gives.
    """

    def __init__(
        self,
        expected: ArrayLike,
        tolerance: float = 1e-4,
        initial: ArrayLike | None = None,
        mistakes: Mapping[str, ArrayLike] | None = None,
        scale: float | None = None,
    ) -> None:
        self.tolerance = tolerance
        self.scale = scale
        self.mistakes = dict(mistakes or {})
        self.is_poisoned = initial is None
        self._unconverted = np.array(expected), None if initial is None else np.array(initial)
        self._convert_arrays(None)

    def with_dtype(self, dtype: np.dtype | None) -> Output:
        output = copy.copy(self)
        output._convert_arrays(dtype)
        return output

    def _convert_arrays(self, dtype: np.dtype | None) -> None:
        expected, initial = self._unconverted
        self.expected = _convert_array(expected, dtype)
        dtype = self.expected.dtype
        poison = np.iinfo(dtype).max if dtype.kind in "iu" else np.nan if dtype.kind in "fc" else 1
        self.initial = np.full(self.expected.shape, poison if initial is None else initial, dtype)

    def find_differences(self, actual: np.ndarray, expected: ArrayLike) -> np.ndarray:
        """Return a mask of the elements that differ. Integers must be equal, and floats close."""
        if actual.dtype.kind not in "fc":
            return np.asarray(actual != expected)
        relative = absolute = 0.0
        if self.tolerance:
            limits = np.finfo(actual.dtype)
            scale = self.scale
            if scale is None:
                scale = estimate_scale(get_magnitudes(self.expected))
            relative = max(self.tolerance, float(limits.eps))
            absolute = max(relative * scale, float(limits.tiny))  # devices may flush subnormals
        widened = actual.astype(np.promote_types(actual.dtype, np.float64))
        return ~np.isclose(widened, expected, relative, absolute, equal_nan=True)


@dataclass(frozen=True)
class Scratch:
    """A buffer that kernels may use as they like. It starts out poisoned, and is not compared."""

    shape: int | Sequence[int]
    dtype: DTypeLike = np.float32


class Case:
    """The keywords are the kernel's arguments, in order: arrays, numbers, local memory, Scratch
    buffers and Outputs. `global_size` may instead be a list of KernelLaunches, which name them.
    """

    def __init__(
        self,
        global_size: WorkSize | Sequence[KernelLaunch],
        local_size: WorkSize | None = None,
        *,
        defines: Defines | None = None,
        budgets: Sequence[Budget] = (),
        **arguments: object,
    ) -> None:
        self.launches = _make_launches(global_size, local_size, list(arguments))
        self.defines = dict(defines or {})
        self.budgets = tuple(budgets)
        self.sizes: dict[str, object] = {}  # what the exercise made this case from
        self._unconverted = arguments
        self.convert_arguments({})
        for budget in self.budgets:
            budget.check_buffer(self.arguments)

    def convert_arguments(self, dtypes: Mapping[str, np.dtype]) -> None:
        """Give each array the element type that `dtypes` has for its name."""
        self.outputs: dict[str, Output] = {}
        self.scratch_names: set[str] = set()
        self.arguments: dict[str, Any] = {}
        for name, argument in self._unconverted.items():
            try:
                self.arguments[name] = self._convert_argument(name, argument, dtypes.get(name))
            except ArgumentError as error:
                raise ArgumentError(f"argument {name} of a Case: {error}") from None

    def _convert_argument(self, name: str, argument: Any, dtype: np.dtype | None) -> object:
        if isinstance(argument, Output):
            self.outputs[name] = argument if dtype is None else argument.with_dtype(dtype)
            return self.outputs[name].initial
        if isinstance(argument, Scratch):
            self.scratch_names.add(name)
            return (
                Output(np.zeros(argument.shape))
                .with_dtype(np.dtype(argument.dtype) if dtype is None else dtype)
                .initial
            )
        if np.ndim(argument):
            return _convert_array(argument, dtype)
        is_record = np.asarray(argument).dtype.names
        return argument if is_record else np.asarray(argument).item()

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: a for name, a in self.arguments.items() if isinstance(a, np.ndarray)}

    @property
    def element_count(self) -> int:
        return sum(array.size for array in self.arrays.values())

    @property
    def expected(self) -> dict[str, np.ndarray]:
        return {name: output.expected for name, output in self.outputs.items()}

    @property
    def build_key(self) -> str:
        """Equal for cases that can share their built kernels."""
        return repr((self.defines, [*dict.fromkeys(each.kernel_name for each in self.launches)]))

    @property
    def global_size(self) -> tuple[int, ...]:
        """Of the first launch, like `local_size` and `launch`."""
        return self.launches[0].global_size

    @property
    def local_size(self) -> tuple[int, ...]:
        return self.launches[0].local_size

    @property
    def launch(self) -> dict[str, Any]:
        return self.launches[0].work_sizes

    def copy_arguments(self) -> list[Any]:
        """Return the arguments for one call: `kernel(*case.copy_arguments(), **case.launch)`."""
        return [a.copy() if isinstance(a, np.ndarray) else a for a in self.arguments.values()]

    def check_parameters(self, names: Sequence[str]) -> None:
        """Raise SignatureError if a kernel may not give its parameters these `names`."""

    def vary_local_size(self) -> Self:
        """Return the case with another local size, if its kernel must work with any."""
        return self

    def __repr__(self) -> str:
        scalars = {name: a for name, a in self.arguments.items() if isinstance(a, numbers.Real)}
        listed = self.sizes | scalars
        if self.sizes and len(listed) > MAX_LISTED_VALUES:  # the scalars follow from the sizes
            listed = self.sizes
        values = ", ".join(
            f"{name} = {format(value, 'g') if isinstance(value, float) else value}"
            for name, value in listed.items()
        )
        launches = [repr(launch) for launch in self.launches]
        if len(launches) > MAX_LISTED_LAUNCHES:
            launches[1:-1] = [f"{len(launches) - 2} more launches"]
        return f"{values} ({', then '.join(launches)})".lstrip()


def _make_launches(
    global_size: Any, local_size: WorkSize | None, names: Sequence[str]
) -> tuple[KernelLaunch, ...]:
    entries = list(global_size) if np.iterable(global_size) else [global_size]
    if entries and not any(isinstance(entry, KernelLaunch) for entry in entries):
        return (KernelLaunch(None, global_size, local_size, **{name: name for name in names}),)
    if (
        not entries
        or local_size is not None
        or not all(isinstance(e, KernelLaunch) for e in entries)
    ):
        raise ArgumentError(
            "a Case starts with a global size and a local size, or with a list of KernelLaunches "
            f"alone; got {global_size!r} and {local_size!r}"
        )
    passed = {a for launch in entries for a in launch.arguments.values() if isinstance(a, str)}
    if unknown := sorted(passed - set(names)):
        raise ArgumentError(f"a KernelLaunch names {unknown[0]!r}, but the Case has only {names}")
    if unused := [name for name in names if name not in passed]:
        raise ArgumentError(f"no KernelLaunch names the Case's argument {unused[0]!r}")
    return tuple(entries)
