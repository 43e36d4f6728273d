"""index_check: makes indices that were computed on the device safe for index_select."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core.descriptor import Desc, describe, round_up
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentTypeError, OutOfRangeError
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, Example, Operator
from cltutor.ops.indexing import make_index_constants, make_size_constants
from cltutor.runtime.dispatch import Op, call_operator
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor, desc_of, operand

# Each work-item has its own element of the status, so that no two write the same one.
MIN_ITEM_COUNT, MAX_ITEM_COUNT = 64, 1024


@dataclass(frozen=True)
class IndexCheck(Operator, is_exact=True):
    """The output is int32 and in range. After the run, pass the status to `raise_for_status`."""

    axis_size: int

    output_names = ("output", "status")
    index_inputs = ("input",)

    def infer_outputs(self, inputs: Descs) -> tuple[Desc, Desc]:
        (indices,) = inputs
        if indices.dtype.kind not in "iu":
            raise ArgumentTypeError(f"indices must be integers, not {indices.dtype}")
        if indices.size and not self.axis_size:
            raise OutOfRangeError("every index is outside an axis whose size is 0")
        item_count = min(round_up(indices.size // 4 + 1, MIN_ITEM_COUNT), MAX_ITEM_COUNT)
        return describe(indices.shape, np.int32), describe(item_count, np.int64)

    def raise_for_status(self, status: np.ndarray) -> None:
        """Raise OutOfRangeError if an index was out of range, and so was replaced with 0."""
        if status.any():
            raise OutOfRangeError(
                f"index {status[status != 0][0]} is outside an axis whose size is {self.axis_size}"
            )


@IndexCheck.register_kernel("index_check_ref")
def plan_reference(
    operator: IndexCheck, inputs: Descs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (indices,) = inputs
    constants = {
        "AXIS_SIZE": operator.axis_size,
        **make_size_constants("INPUT0", indices.shape, indices.axes),
        **make_index_constants("INPUT0", indices, indices.axes),
    }
    arguments = operator.list_arguments(inputs)
    yield Launch("index_check_ref", constants, arguments, outputs[1].shape).generalize()


@Op
def check_indices(
    x: ArrayLike, indices: ArrayLike, axis: int | str = 0, *, kernel: str | None = None
) -> Call[tuple[Tensor, Tensor]]:
    """Return `indices` made safe for `axis` of `x`, and the status. It does not wait."""
    source = desc_of(operand(x, "x"))
    operator = IndexCheck(source.shape[source.get_axis_index(axis)])
    return call_operator(operator, operand(indices, "indices"), kernel=kernel)


@IndexCheck.register_example
def make_example(size: int) -> Example:
    return Example(check_indices, {"x": (size, 4)}, {"indices": [3, -1, size]})
