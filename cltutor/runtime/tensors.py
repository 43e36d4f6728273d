"""A Tensor is a buffer on the device and a description of what lies where in it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core.descriptor import Desc, describe, describe_dense, with_layout
from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.opencl import drivers
from cltutor.opencl.context import Context, DeviceBuffer

MIN_KERNEL_REORDER_BYTES = 2**20  # from this size on, a kernel reorders faster than NumPy


def _to_host(value: Any) -> Any:
    """Return a PyTorch tensor or a Tensor as an array, and anything else unchanged."""
    if hasattr(value, "detach"):  # PyTorch does not convert a tensor that has a gradient
        return value.detach().cpu().numpy()
    return value.numpy() if isinstance(value, Tensor) else value


def _compare_on_host(compare: Callable[[Any, Any], Any]) -> Callable[[Tensor, Any], np.ndarray]:
    """Return a comparison method that gives NumPy's boolean array."""
    return lambda self, other: compare(self.numpy(), _to_host(other))


def _import_ops() -> Any:
    """Return the ops behind a Tensor's methods. They are built on Tensor, so are imported late."""
    from cltutor.ops import tensor_methods

    return tensor_methods


BinaryMethod = Callable[["Tensor", Any], "Tensor"]


def _make_operators(function: str) -> tuple[BinaryMethod, BinaryMethod]:
    """Return the methods for `tensor + other` and `other + tensor`, given "add"."""
    return (
        lambda self, other: _import_ops().eltwise(function, self, other),
        lambda self, other: _import_ops().eltwise(function, other, self),
    )


@functools.cache  # an import statement costs a small op a microsecond each time it runs
def _import_slicer() -> Callable[[Tensor, object], Tensor]:
    from cltutor.ops.strided_slice import slice_by_key

    return slice_by_key


class Tensor:
    """Make one with `tensor`. It shares no memory with any array."""

    _derived: tuple[DeviceBuffer, dict[object, Tensor]] | None = None

    def __init__(self, desc: Desc, buffer: DeviceBuffer, context: Context) -> None:
        self.desc = desc
        self.buffer = buffer
        self.context = context

    @property
    def shape(self) -> tuple[int, ...]:
        return self.desc.shape

    @property
    def dtype(self) -> np.dtype:
        return self.desc.dtype

    @property
    def layout(self) -> str:
        return self.desc.layout

    def wait(self) -> Tensor:
        """Block until the device has finished."""
        self.context.wait()
        return self

    def memory(self) -> np.ndarray:
        """A copy of the flat buffer as it lies on the device, padding included."""
        return self.context.download(self.buffer, self.desc.length, self.dtype)

    def numpy(self) -> np.ndarray:
        """A copy of the values, in logical order."""
        if (desc := self.desc).dense:
            return self.context.download(self.buffer, desc.shape, desc.dtype)
        if _should_use_kernel(self.desc, self.context):
            return _reorder_on_device(self, describe_dense(self.shape, self.dtype)).numpy()
        array = np.empty(self.shape, self.dtype)
        for key, view in self.desc.iterate_views(self.memory()):
            array[key] = view
        return array

    def get_derived_values(self) -> dict[object, Tensor]:
        """Return a cache for Tensors computed from this one. Replacing `buffer` empties it."""
        if self._derived is None or self._derived[0] is not self.buffer:
            self._derived = self.buffer, {}
        return self._derived[1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ArgumentError("a Tensor lives on the device, so reading it always makes a copy")
        return self.numpy() if dtype is None else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        """PyTorch and other array libraries read a host copy through this."""
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentTypeError("a Tensor of rank 0 has no length; .numpy() gives its value")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: object) -> bool:
        return _to_host(value) in self.numpy()

    __eq__ = _compare_on_host(operator.eq)  # type: ignore[assignment]
    __ne__ = _compare_on_host(operator.ne)  # type: ignore[assignment]
    __lt__ = _compare_on_host(operator.lt)
    __le__ = _compare_on_host(operator.le)
    __gt__ = _compare_on_host(operator.gt)
    __ge__ = _compare_on_host(operator.ge)
    __hash__ = object.__hash__

    __add__, __radd__ = _make_operators("add")
    __sub__, __rsub__ = _make_operators("sub")
    __mul__, __rmul__ = _make_operators("mul")
    __truediv__, __rtruediv__ = _make_operators("true_div")
    __floordiv__, __rfloordiv__ = _make_operators("floor_div")
    __mod__, __rmod__ = _make_operators("mod")
    __pow__, __rpow__ = _make_operators("pow")

    def __neg__(self) -> Tensor:
        return _import_ops().eltwise("neg", self)

    def __abs__(self) -> Tensor:
        return _import_ops().eltwise("abs", self)

    def __matmul__(self, other: ArrayLike) -> Tensor:
        return _import_ops().matmul(self, other)

    def __rmatmul__(self, other: ArrayLike) -> Tensor:
        return _import_ops().matmul(other, self)

    def reshape(self, *shape: Any, order: str = "C") -> Tensor:
        """A copy with this shape, in which one size may be -1."""
        if order != "C":  # np.reshape passes it
            raise ArgumentError(f"a Tensor is reshaped in order 'C'; got {order!r}")
        return _import_ops().reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Tensor:
        """A copy with the axes in this order. The default reverses them."""
        return _import_ops().transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __index__(self) -> int:
        return operator.index(self.numpy())

    def __getitem__(self, key: Any) -> Tensor:
        return _import_slicer()(self, key)

    def __reduce__(self) -> tuple[Any, ...]:
        return tensor, (self.numpy(), self.layout, dict(enumerate(self.desc.padding)))

    def __repr__(self) -> str:
        pads = zip(self.desc.axes, self.desc.padding, strict=True)
        padding = {axis: sides for axis, sides in pads if any(sides)}
        extra = f", padding={padding}" if padding else ""
        values = np.array2string(self.numpy(), separator=", ", prefix="tensor(", precision=4)
        return f"tensor({values}, {self.dtype}, layout={self.layout!r}{extra})"


Operand = Tensor | np.ndarray


def operand(value: Any, name: str) -> Operand:
    """Return a Tensor as it is, and anything else as an array. Nothing goes to the device yet."""
    if isinstance(value, Tensor):
        return value
    try:
        array = value if type(value) is np.ndarray else np.asarray(_to_host(value))
    except (ValueError, TypeError) as error:
        raise ArgumentError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ArgumentTypeError(f"{name} must hold booleans, integers or floats, not {array.dtype}")
    return array


def desc_of(value: Operand) -> Desc:
    return value.desc if isinstance(value, Tensor) else describe_dense(value.shape, value.dtype)


def to_device(value: Operand, desc: Desc, context: Context) -> Tensor:
    """Return `value` as a Tensor with this descriptor on this device, copying it if necessary."""
    # `in` tries identity first, which is fast and nearly always decides it.
    if isinstance(value, Tensor) and value.context is context and value.desc in (desc,):
        return value
    return _upload(value, desc, context)


def _upload(value: Operand, desc: Desc, context: Context) -> Tensor:
    context.check_capacity(desc.nbytes, desc.nbytes)
    array = np.asarray(value, desc.dtype)
    if not (desc.dense and array.flags.c_contiguous) and _should_use_kernel(desc, context):
        # Send the elements in the order in which they lie, even if the array is a transposed view.
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        uploaded_desc = describe(desc.shape, desc.dtype, "".join(desc.axes[axis] for axis in order))
        return _reorder_on_device(
            Tensor(uploaded_desc, context.upload(array.transpose(order)), context), desc
        )
    if desc.dense:
        return Tensor(desc, context.upload(array), context)
    memory = np.zeros(desc.length, desc.dtype)
    for key, view in desc.iterate_views(memory):
        view[...] = array[key]
    return Tensor(desc, context.upload(memory), context)


def _should_use_kernel(desc: Desc, context: Context) -> bool:
    return (
        desc.size * desc.dtype.itemsize >= MIN_KERNEL_REORDER_BYTES
        and context is drivers.get_context()
    )


def _reorder_on_device(source: Tensor, desc: Desc) -> Tensor:
    from cltutor.ops.reorder import reorder

    if source.desc == desc:
        return source
    return reorder(source, desc.layout, dict(enumerate(desc.padding)))


def tensor(
    array: ArrayLike, layout: str | None = None, padding: Mapping[Any, Any] | None = None
) -> Tensor:
    """Copy values to the device.

    `layout` lists the axes from slowest to fastest, such as "yxfb", or is "b_fs_yx_fsv16".
    `padding` maps an axis to the unused elements (before, after) it, such as {"x": (1, 2)}.
    """
    value = operand(array, "array")
    desc = with_layout(describe_dense(value.shape, value.dtype), layout, padding)
    return _upload(value, desc, drivers.get_context())
