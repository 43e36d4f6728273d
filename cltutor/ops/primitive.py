"""A Primitive is an operator that the graph compiler can adapt to its neighbours in a network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from cltutor.core import validation
from cltutor.core.descriptor import C_TYPES, Desc, Padding, describe, describe_dense, round_up
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.core.implementation import Preference
from cltutor.core.launch import Argument, Launch
from cltutor.core.operator import Operator, OperatorRequest, OptionalDescs
from cltutor.core.plan import BufferKind, Plan
from cltutor.core.selector import ForcedKernels
from cltutor.ops.fusion.chain import Chain, count_inputs, infer_types, join_chains
from cltutor.ops.fusion.generator import generate_fused_ops
from cltutor.ops.indexing import (
    Constants,
    check_broadcast,
    make_index_constants,
    make_size_constants,
)
from cltutor.ops.plain_signature import PlainSignature

FLOAT_TYPES = ("float32", "float16")
ARITHMETIC_TYPES = tuple(name for name in C_TYPES if name != "float64")

MAX_FUSED_OPS = 32
MAX_FUSED_INPUTS = 8  # with more, the scalar arguments may exceed OpenCL's guaranteed 1024 bytes
REFERENCE_GROUP_SIZE = 64
MIN_SPECIALIZED_OPERATIONS = (
    2**20
)  # a smaller job gets its sizes at run time, and so shares a build
DECODING_OPERATIONS = 16  # the cost of the divisions that give a work-item its coordinates

# The scalars of a plain signature, and its global size.
PlainCall = tuple[Mapping[str, int | float], tuple[int, ...]]


@dataclass(frozen=True)
class Primitive(Operator, is_abstract=True):
    """Its inputs are `operand_names`, followed by the inputs of `fused_ops`."""

    fused_ops: Chain = field(default=(), kw_only=True)
    output_layout: str | None = field(default=None, kw_only=True)
    output_padding: Padding | None = field(default=None, kw_only=True)
    constant_inputs: tuple[str, ...] = field(default=(), kw_only=True)

    operand_names: ClassVar[tuple[str, ...]] = ("input",)
    accepts_fused_ops: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.input_names = cls.operand_names

    def __post_init__(self) -> None:
        first = len(self.operand_names)
        fused_names = (f"input{first + index}" for index in range(count_inputs(self.fused_ops)))
        object.__setattr__(self, "input_names", (*self.operand_names, *fused_names))

    # What a subclass defines.

    def infer_value(self, inputs: Any) -> Desc:
        """Return the dense descriptor of the result before `fused_ops`, or raise ArgumentError."""
        raise NotImplementedError

    def count_value_flops(self, inputs: Any, output: Desc) -> int:
        """Return the arithmetic operations before `fused_ops`. A multiply-add counts as two."""
        return 0

    def describe_plain_call(self, inputs: Any, output: Desc) -> PlainCall:
        raise NotImplementedError

    # What the graph compiler calls.

    def infer_outputs(self, inputs: OptionalDescs) -> tuple[Desc]:
        value, fused_inputs = self.infer_value(inputs), self.get_fused_inputs(inputs)
        for desc in fused_inputs:
            check_broadcast("an input of a fused op", desc, value.shape)
        types = infer_types(self.fused_ops, value.dtype, [desc.dtype for desc in fused_inputs])
        padding = dict(enumerate(self.output_padding or ()))
        return (describe(value.shape, types[-1].result_dtype, self.output_layout, padding),)

    def count_flops(self, inputs: OptionalDescs) -> int:
        (output,) = self.infer_outputs(inputs)
        return self.count_value_flops(inputs, output) + len(self.fused_ops) * output.size

    def with_output(self, layout: str | None, padding: Padding | None = None) -> Self:
        return replace(self, output_layout=layout, output_padding=padding)

    def with_constants(self, names: Iterable[str]) -> Self:
        """Return the operator for a caller whose inputs `names` never change."""
        return replace(self, constant_inputs=tuple(sorted(names)))

    def can_fuse(
        self, inputs: OptionalDescs, eltwise: Primitive, eltwise_inputs: OptionalDescs
    ) -> bool:
        """Return whether the kernel can also do the work of `eltwise`, which reads its result."""
        chain = self.fused_ops + eltwise.fused_ops
        input_count = count_inputs(self.fused_ops) + len(eltwise_inputs) - 1
        (output,), (fused_output,) = (
            self.infer_outputs(inputs),
            eltwise.infer_outputs(eltwise_inputs),
        )
        return (
            self.accepts_fused_ops
            and len(chain) <= MAX_FUSED_OPS
            and input_count <= MAX_FUSED_INPUTS
            and output.shape == fused_output.shape
            # The fast kernels apply a chain to vectors of floats.
            and (not self.operand_names or eltwise.has_float_chain(eltwise_inputs))
        )

    def fuse(self, eltwise: Primitive, reads_result: Sequence[bool]) -> Self:
        """Append `eltwise`, whose input i is this operator's result if `reads_result[i]`.

        Its other inputs follow this operator's inputs, in order.
        """
        return replace(self, fused_ops=join_chains(self.fused_ops, eltwise.fused_ops, reads_result))

    def find_preference(
        self, inputs: OptionalDescs, device: Device, kernel: ForcedKernels = None
    ) -> Preference | None:
        """Return the layouts that `kernel`, or the best one for `device`, needs, if any."""
        request = OperatorRequest(self, inputs, self.infer_outputs(inputs))
        variants = self.stage.get_variants()
        forced = [variants[name] for name in validation.to_list(kernel) if name in variants]
        entries = self.stage.implementations.values()
        suited = (entry for entry in entries if not entry.find_objection(request, device))
        for entry in forced or sorted(suited, key=lambda entry: entry.priority):
            preference = entry.prefers(request)
            adapted = self._adapt_request(inputs, preference) if preference else request
            if not entry.find_failure(adapted, device):
                return preference
        return None

    def _adapt_request(self, inputs: Any, preference: Preference) -> OperatorRequest:
        padding = dict(enumerate(preference.padding))
        inputs = describe(inputs[0].shape, inputs[0].dtype, preference.layout, padding), *inputs[1:]
        operator = self.with_output(preference.output_layout)
        return OperatorRequest(operator, inputs, operator.infer_outputs(inputs))

    def make_plan(self, inputs: OptionalDescs, device: Device, kernel: ForcedKernels) -> Plan:
        plan = super().make_plan(inputs, device, kernel)
        buffers = dict(plan.buffers)
        for name in buffers.keys() & self.constant_inputs:
            if any(plan.uses_buffer(launch, name) for launch in plan.launches):
                buffers[name] = replace(buffers[name], kind=BufferKind.CONSTANT)
            else:  # only the recipe of its packed form reads it
                del buffers[name]
        return replace(plan, buffers=buffers)

    def get_plain_signature(self, inputs: OptionalDescs) -> PlainSignature:
        """Return the parameters and the global size of a learner's kernel for this job."""
        (output,) = self.infer_outputs(inputs)
        named = zip((*self.input_names, "output"), (*inputs, output), strict=True)
        buffers = {name: describe_dense(desc.shape, desc.dtype) for name, desc in named if desc}
        return PlainSignature(buffers, *self.describe_plain_call(inputs, output))

    # What the functions that plan kernels call.

    def get_fused_inputs(self, inputs: OptionalDescs) -> list[Desc]:
        if len(inputs) != len(self.input_names):
            raise ArgumentError(f"expected the inputs {self.input_names}; got {len(inputs)} inputs")
        return [desc for desc in inputs[len(self.operand_names) :] if desc]

    def has_float_chain(self, inputs: OptionalDescs) -> bool:
        """Return whether `fused_ops` reads and computes floats only, and converts none."""
        dtypes = [desc.dtype for desc in self.get_fused_inputs(inputs)]
        types = infer_types(self.fused_ops, self.infer_value(inputs).dtype, dtypes)
        return all(op.function not in ("cast", "where") for op in self.fused_ops) and all(
            dtype.kind == "f" for dtype in dtypes + [entry.result_dtype for entry in types]
        )

    def make_output_constants(
        self, inputs: OptionalDescs, output: Desc, axes: str, lane_axis: str = ""
    ) -> Constants:
        """Return the OUTPUT constants, and the macros that apply `fused_ops`."""
        value_dtype, fused_inputs = self.infer_value(inputs).dtype, self.get_fused_inputs(inputs)
        lane_axis_size = dict(zip(axes, output.shape, strict=True)).get(lane_axis, 1)
        return {
            **({"HAS_PARTIAL_VECTOR": lane_axis_size % 16 > 0} if lane_axis else {}),
            **make_size_constants("OUTPUT", output.shape, axes),
            **make_index_constants("OUTPUT", output, axes, lane_axis),
            **generate_fused_ops(self.fused_ops, value_dtype, fused_inputs, axes, lane_axis),
        }

    def make_reference_launch(
        self,
        kernel: str,
        inputs: OptionalDescs,
        constants: Constants,
        item_count: int,
        device: Device,
    ) -> Launch:
        """Return the launch of a kernel that has the usual argument list."""
        arguments, flop_count = self.list_arguments(inputs), self.count_flops(inputs)
        return make_flat_launch(kernel, constants, arguments, item_count, flop_count, device)


def get_common_dtype(operands: Mapping[str, Desc | None]) -> np.dtype:
    """Return the type that all the operands that are present have, or raise ArgumentTypeError."""
    dtypes = {name: desc.dtype for name, desc in operands.items() if desc}
    if len(set(dtypes.values())) > 1:
        listed = ", ".join(f"{name} is {dtype}" for name, dtype in dtypes.items())
        raise ArgumentTypeError(f"the operands must have one type, but {listed}")
    return next(iter(dtypes.values()))


def make_flat_launch(
    kernel: str,
    constants: Constants,
    arguments: tuple[Argument, ...],
    item_count: int,
    operation_count: int,
    device: Device,
) -> Launch:
    """Return a launch of at least `item_count` work-items along one dimension."""
    group_size = min(REFERENCE_GROUP_SIZE, device.max_1d_group_size)
    global_size = (round_up(item_count, group_size),)
    launch = Launch(kernel, constants, arguments, global_size, (group_size,))
    is_large = operation_count + DECODING_OPERATIONS * item_count >= MIN_SPECIALIZED_OPERATIONS
    return launch if is_large else launch.generalize()
