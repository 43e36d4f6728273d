"""Check a call against the kernel's signature, and write its results back."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from cltutor.core.errors import SignatureError
from cltutor.opencl.binding import cl
from cltutor.tracer.execution import images
from cltutor.tracer.execution.host_arrays import HostArray, read_array
from cltutor.tracer.execution.layouts import find_layout_mismatch
from cltutor.tracer.frontend.variables import Signature, Variable
from cltutor.tracer.program import Image, Job, LocalMemory, Sampler, Value

MAX_WORK_ITEMS = 2**32 - 1

type WorkSize = int | np.integer | Sequence[int] | np.ndarray


class BoundArguments:
    """A call's arguments, converted to the values that the worker takes."""

    def __init__(self, signature: Signature, arguments: Sequence[object]) -> None:
        self._parameters = parameters = signature.parameters
        if len(arguments) != len(parameters):
            declarations = ", ".join(parameter.declaration for parameter in parameters)
            missing = ", ".join(parameter.name for parameter in parameters[len(arguments) :])
            raise SignatureError(
                f"{signature.name}({declarations}) takes {len(parameters)} arguments, but got "
                f"{len(arguments)}" + (f"; missing: {missing}" if missing else "")
            )
        self._arguments = arguments
        self._arrays: dict[int, HostArray] = {}  # by parameter index
        self.values = [self._convert_argument(index) for index in range(len(parameters))]
        for first, second in itertools.combinations(self._arrays, 2):
            if self._is_same_buffer(first, second):
                self.values[second] = self.values[first]

    def make_job(
        self,
        global_size: WorkSize | None,
        local_size: WorkSize | None,
        global_offset: WorkSize | None,
        timeout: float,
    ) -> Job:
        if not (isinstance(timeout, numbers.Real) and timeout > 0):
            raise SignatureError(f"timeout must be a positive number of seconds, not {timeout!r}")
        sizes = _convert_sizes("global_size", global_size)
        group = None if local_size is None else _convert_sizes("local_size", local_size)
        offset = None if global_offset is None else _convert_offset(global_offset)
        for name, other in (("local_size", group), ("global_offset", offset)):
            if other and len(other) != len(sizes):
                raise SignatureError(f"{name} {other} and global_size {sizes} differ in dimensions")
        return Job(tuple(self.values), sizes, group, float(timeout), global_offset=offset)

    def get_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return each array's own shape, or a flat one if the kernel's elements differ."""
        shapes = {}
        for index, array in self._arrays.items():
            size, shape = np.size(self.values[index]), array.contents.shape  # type: ignore[arg-type]
            shapes[self._parameters[index].name] = shape if math.prod(shape) == size else (size,)
        return shapes

    def get_results(self, changed: Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
        """Return each array's final contents by name, in its argument's type and shape."""
        return {
            self._parameters[index].name: array.interpret(changed.get(index, self.values[index]))
            for index, array in self._arrays.items()
        }

    def write_back(self, changed: Mapping[int, np.ndarray]) -> None:
        """Copy the bytes in `changed` to the caller's arrays: to all of them, or to none."""
        for index in changed:
            if self._arrays[index].update is None:
                argument = self._arguments[index]
                kind = type(argument).__name__ if _is_list(argument) else "read-only array"
                raise SignatureError(
                    f"the kernel writes to {self._parameters[index].name}, but a {kind} cannot "
                    "be updated in place. Pass a NumPy array of your own"
                )
        for index, new_bytes in changed.items():
            array = self._arrays[index]
            assert array.update
            array.update(array.interpret(new_bytes))

    def _convert_argument(self, index: int) -> Value:
        parameter, argument = self._parameters[index], self._arguments[index]
        is_local = type(argument).__name__ == "LocalMemory"  # ours, or pyopencl's
        if parameter.space == "local":
            return _convert_local_memory(parameter, getattr(argument, "size", 0) if is_local else 0)
        if is_local:
            raise _make_mismatch(parameter, "is not in local memory, but got a LocalMemory")
        if parameter.space == "value":
            return _convert_scalar(parameter, argument)
        if parameter.space == "opaque":
            return self._convert_opaque(index, argument)
        if argument is None:
            return None
        if _is_list(argument) and parameter.dtype.kind != "V":
            array = HostArray(_convert_numbers(parameter, argument), update=None)
        elif not (array := read_array(argument)):  # type: ignore[assignment]
            needs = "needs a NumPy array, a Tensor, a pyopencl array, a torch tensor or None"
            raise _make_mismatch(parameter, f"{needs}, not {type(argument).__name__}")
        self._arrays[index] = array
        return _flatten_array(parameter, array)

    def _convert_opaque(self, index: int, argument: Any) -> Image | Sampler:
        parameter = self._parameters[index]
        is_sampler = parameter.type_name == "sampler_t"
        if is_sampler and isinstance(argument, cl.Sampler):
            modes = argument.addressing_mode, argument.filter_mode
            return Sampler(bool(argument.normalized_coords), *modes)
        type_name = parameter.type_name.removesuffix("_t").upper()  # as in cl.mem_object_type
        expected_type = getattr(cl.mem_object_type, type_name, None)
        if not isinstance(argument, cl.Image) or argument.type != expected_type:
            expected = "Sampler" if is_sampler else f"Image of the type {type_name}"
            raise _make_mismatch(parameter, f"needs a pyopencl {expected}, not {argument!r:.40}")
        image = images.read_image(argument)
        self._arrays[index] = HostArray(image.pixels, partial(images.write_image, argument))
        return image

    def _is_same_buffer(self, first: int, second: int) -> bool:
        """Return whether two arguments are one array. Refuse any other overlap that is written."""
        one, other = self._parameters[first], self._parameters[second]
        if one.read_only and other.read_only:
            return False
        contents = self._arrays[first].contents, self._arrays[second].contents
        if self._arguments[first] is self._arguments[second]:
            return True
        if not np.shares_memory(*contents):
            return False
        if all(array.flags.c_contiguous for array in contents):  # such as a reshaped array
            if len({(array.ctypes.data, array.nbytes) for array in contents}) == 1:
                return True
        elif contents[0].__array_interface__ == contents[1].__array_interface__:
            return True
        raise SignatureError(
            f"{one.name} and {other.name} overlap in memory without being the same array. "
            "Pass a .copy() of the one that is only read"
        )


def convert_groups(groups: int | Iterable[int]) -> tuple[int, ...]:
    """Return the flat ids of the work-groups to log, sorted."""
    try:
        ids = sorted(set(map(operator.index, groups if np.iterable(groups) else [groups])))
    except TypeError:
        ids = []
    if not ids or ids[0] < 0:
        raise SignatureError(
            f"groups must list flat work-group ids from 0, as in groups=[0, 5]; got {groups!r:.60}"
        )
    return tuple(ids)


def _is_list(argument: object) -> bool:
    return isinstance(argument, list | tuple | range)


def _make_mismatch(parameter: Variable, problem: str) -> SignatureError:
    return SignatureError(f"parameter {parameter.name} (`{parameter.declaration}`) {problem}")


def _to_integers(value: Any) -> tuple[int, ...]:
    """Return one to three integers as a tuple, and anything else as an empty one."""
    try:
        integers = tuple(map(operator.index, value if np.ndim(value) else [value]))
    except (TypeError, ValueError):
        return ()
    return integers if len(integers) <= 3 else ()


def _convert_sizes(name: str, value: WorkSize | None) -> tuple[int, ...]:
    sizes = _to_integers(value)
    if not sizes or min(sizes) < 1:
        raise SignatureError(
            f"{name} counts work-items, as in {name}=64 or {name}=(8, 8): one to three "
            f"positive whole numbers, not {value!r}"
        )
    if math.prod(sizes) > MAX_WORK_ITEMS:
        raise SignatureError(
            f"{name} {sizes} is more than the limit of {MAX_WORK_ITEMS:,} work-items"
        )
    return sizes


def _convert_offset(value: WorkSize) -> tuple[int, ...]:
    offset = _to_integers(value)
    if not offset or min(offset) < 0 or max(offset) >= 2**63:
        raise SignatureError(
            "global_offset is the first global id in each dimension: one to three whole numbers "
            f"from 0, not {value!r}"
        )
    return offset


def _convert_local_memory(parameter: Variable, size: object) -> LocalMemory:
    if not isinstance(size, int | np.integer) or size < 1:
        needs = "needs a size for each work-group's memory: pass ct.local_memory(nbytes)"
        raise _make_mismatch(parameter, needs)
    return LocalMemory(int(size))


def _flatten_array(parameter: Variable, array: HostArray) -> np.ndarray:
    """Return a flat copy of `array` in the parameter's type, without converting any value."""
    dtype, shape = array.contents.dtype.newbyteorder("="), array.contents.shape
    if not array.is_raw and (mismatch := find_layout_mismatch(parameter, dtype, shape)):
        raise _make_mismatch(parameter, mismatch)
    contents = array.contents
    if dtype.names and dtype == contents.dtype:  # copied as bytes, so that padding is kept too
        contents, dtype = contents.view(f"V{dtype.itemsize}"), np.dtype(f"V{dtype.itemsize}")
    flat = contents.astype(dtype, order="C").ravel()
    if parameter.type_name == "void" and dtype.kind in "iuf":
        return flat
    if flat.nbytes % parameter.dtype.itemsize:
        needs = f"needs a multiple of {parameter.dtype.itemsize} bytes, but got {flat.nbytes}"
        raise _make_mismatch(parameter, needs)
    return flat.view(np.uint8).view(parameter.dtype)


def _convert_scalar(parameter: Variable, argument: object) -> bytes:
    if isinstance(argument, np.void | np.ndarray) and argument.dtype.names:
        record = np.asarray(argument)
        record = record.astype(record.dtype.newbyteorder("="))
        if mismatch := find_layout_mismatch(parameter, record.dtype, record.shape):
            raise _make_mismatch(parameter, mismatch)
        if record.nbytes == parameter.element_bytes:
            return record.tobytes()
    if parameter.dtype.kind == "V":
        needs = f"needs one NumPy record of {parameter.element_bytes} bytes"
        raise _make_mismatch(parameter, f"{needs}, with the dtype np.dtype({parameter.layout})")
    if isinstance(argument, np.integer) and parameter.dtype.kind == "f":
        raise _make_mismatch(parameter, f"needs a {parameter.dtype}, but got an {argument.dtype}")
    if isinstance(argument, complex | np.complexfloating) and parameter.vector_width == 2:
        argument = argument.real, argument.imag
    elif array := read_array(argument):
        argument = array.contents
    value, count = _convert_numbers(parameter, argument), parameter.vector_width
    if value.shape != (() if count == 1 else (count,)):
        needs = "one number" if count == 1 else f"{count} numbers"
        raise _make_mismatch(parameter, f"needs {needs}, but got an array of shape {value.shape}")
    return value.tobytes().ljust(parameter.element_bytes, b"\0")


def _convert_numbers(parameter: Variable, argument: object) -> np.ndarray:
    """Return plain numbers in the declared type, provided that only float precision is lost."""
    dtype = parameter.dtype
    try:
        array = np.asarray(argument)
        with np.errstate(over="raise", invalid="raise"):
            converted = array.astype(dtype, casting="same_kind" if dtype.kind == "f" else "unsafe")
    except (ValueError, TypeError, ArithmeticError):
        is_exact = False
    else:
        is_integral = array.dtype.kind in "biu" or not array.size
        is_exact = dtype.kind == "f" or (is_integral and np.array_equal(array, converted))
    if not is_exact:
        is_array = isinstance(argument, np.ndarray)
        shown = f"an array of {array.dtype}" if is_array else f"{argument!r:.40}"
        raise _make_mismatch(parameter, f"needs {dtype}, which cannot hold {shown}")
    return converted
