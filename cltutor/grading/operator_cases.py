"""A Case that is launched as `replace_kernel` launches an operator's plain signature."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core.descriptor import describe_dense
from cltutor.core.errors import ArgumentError, ArgumentTypeError, SignatureError
from cltutor.core.operator import OptionalDescs
from cltutor.grading.budgets import Budget, Measure
from cltutor.grading.cases import Case, Output
from cltutor.graph.plain_calls import list_signatures
from cltutor.ops.fusion.chain import Scalar
from cltutor.ops.plain_signature import PlainSignature
from cltutor.ops.primitive import Primitive

LARGE_GROUP_SIZE = 64

_NO_LOCAL_MEMORY = Budget(
    Measure.LOCAL,
    None,
    0,
    "In a network the driver picks the size of the work-groups, so no local array is sure to be "
    "long enough. Keep each work-item's values in private variables.",
)
# The attributes of operators that reach a kernel as scalars, or that a plain signature ignores.
_SCALAR_ATTRIBUTES = {
    *("window", "groups", "pads", "axis", "axes", "keepdims", "shape", "epsilon"),
    *("transpose_a", "transpose_b", "alpha", "beta", "scale", "is_causal"),
    *("fused_ops", "output_layout", "output_padding", "constant_inputs"),
}


class OperatorCase(Case):
    """`inputs` has an array for each operand of `operator`, or None for one that is omitted."""

    def __init__(
        self,
        operator: Primitive,
        *inputs: ArrayLike | None,
        output: Output,
        budgets: Sequence[Budget] = (),
    ) -> None:
        if not isinstance(operator, Primitive) or not isinstance(output, Output):
            raise ArgumentTypeError(
                "an OperatorCase needs an operator that has a plain signature, such as Softmax(), "
                f"and an Output; got {type(operator).__name__} and {type(output).__name__}"
            )
        names = operator.input_names
        if len(inputs) > len(names):
            raise ArgumentError(f"the operator's inputs are {names}; got {len(inputs)} arrays")
        arrays = {n: np.asarray(a) for n, a in zip(names, inputs, strict=False) if a is not None}
        arrays = {n: a.astype(np.float32) if a.dtype == float else a for n, a in arrays.items()}
        descs = {name: describe_dense(a.shape, a.dtype) for name, a in arrays.items()}
        self.operator, self.input_descs = operator, tuple(map(descs.get, names))
        self.signature = signature = _get_signature(operator, self.input_descs)
        if output.expected.shape != (shape := signature.buffers["output"].shape or (1,)):
            raise ArgumentError(
                f"the operator's output has shape {shape}, but the expected result has shape "
                f"{output.expected.shape}"
            )
        buffers = {name: np.atleast_1d(array) for name, array in arrays.items()}
        arguments = {**buffers, "output": output, **signature.scalars}
        super().__init__(signature.global_size, budgets=[*budgets, _NO_LOCAL_MEMORY], **arguments)  # type: ignore[arg-type]
        self.convert_arguments({name: desc.dtype for name, desc in signature.buffers.items()})

    @property
    def prototype(self) -> str:
        return self.signature.format("kernel_name")

    def check_parameters(self, names: Sequence[str]) -> None:
        if list(names) != list(self.arguments) and sorted(names) == sorted(self.arguments):
            raise SignatureError(f"a network passes ({', '.join(self.arguments)}), in that order")

    def vary_local_size(self) -> Self:
        return with_large_groups(self)


def with_large_groups[C: Case](case: C) -> C:
    """Return `case` at a large local size, and with no local memory, as a network may run it."""
    local_size: list[int] = []
    for size in case.global_size:
        limit = LARGE_GROUP_SIZE // math.prod(local_size)
        local_size.append(max(n for n in range(1, limit + 1) if size % n == 0))
    varied, launch = copy.copy(case), copy.copy(case.launches[0])
    launch.local_size = tuple(local_size)
    varied.launches = (launch,)
    varied.budgets = tuple(dict.fromkeys([*case.budgets, _NO_LOCAL_MEMORY]))
    return varied


class Coverage:
    """The jobs for which a kernel is right, given that it is right in `cases`.

    A property that all the cases share may be built into the kernel, so a job must share it too.
    """

    def __init__(self, cases: Sequence[OperatorCase]) -> None:
        first, *others = (_describe_job(case.operator, case.input_descs) for case in cases)
        self.operator_type = type(cases[0].operator)
        self._shared = {
            name: value
            for name, value in first.items()
            if all(other.get(name) == value for other in others)
        }
        if not {"function", "prototype"} <= self._shared.keys():
            raise ArgumentError("the cases of one exercise must share a function and a prototype")

    def includes_job(self, operator: object, inputs: OptionalDescs) -> bool:
        if type(operator) is not self.operator_type:
            return False
        try:
            return self._shared.items() <= _describe_job(operator, inputs).items()
        except ArgumentError:  # no plain signature describes it
            return False


def _get_signature(operator: Primitive, inputs: OptionalDescs) -> PlainSignature:
    """An eltwise of several tensors has the form that broadcasts each, which serves every node."""
    return (
        list_signatures(operator, inputs)[-1]
        if inputs[1:]
        else operator.get_plain_signature(inputs)
    )


def _describe_job(operator: Primitive, inputs: OptionalDescs) -> dict[str, object]:
    signature = _get_signature(operator, inputs)
    ignored = _SCALAR_ATTRIBUTES | (
        set() if "mask" in signature.buffers else {"zeroes_masked_rows"}
    )
    attributes = [getattr(operator, f.name) for f in fields(operator) if f.name not in ignored]
    chain = [
        (op.function, [None if isinstance(source, Scalar) else source for source in op.arguments])
        for op in operator.fused_ops
    ]
    properties: dict[str, object] = {
        "function": (type(operator), attributes, chain),
        "prototype": signature.format(""),
        **signature.scalars,
        **{f"global_size{axis}": size for axis, size in enumerate(signature.global_size)},
    }
    if "window_width" in (scalars := signature.scalars):
        properties["batch"] = signature.buffers["output"].shape[0]
        properties["window_overhangs"] = any(
            (scalars[f"out_{extent}"] - 1) * scalars[f"stride_{axis}"]
            + (scalars[f"window_{extent}"] - 1) * scalars[f"dilation_{axis}"]
            >= scalars[f"in_{extent}"] + scalars[f"pad_{axis}"]
            for extent, axis in (("height", "y"), ("width", "x"))
        )
    return properties
