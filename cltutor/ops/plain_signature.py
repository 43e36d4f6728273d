"""The interface of a learner's kernel for an operator: dense buffers, then sizes as scalars."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cltutor.core import jit
from cltutor.core.descriptor import C_TYPES, Desc, describe_dense
from cltutor.core.errors import ArgumentError
from cltutor.core.launch import Launch, arguments
from cltutor.core.plan import Buffer, BufferKind, Plan
from cltutor.ops.indexing import get_pitches


@dataclass(frozen=True)
class PlainSignature:
    buffers: Mapping[str, Desc]  # the inputs that are present, then the outputs
    scalars: Mapping[str, int | float]
    global_size: tuple[int, ...]
    outputs: tuple[str, ...] = ("output",)  # in the operator's order

    @property
    def parameter_count(self) -> int:
        return len(self.buffers) + len(self.scalars)

    def format(self, kernel_name: str) -> str:
        """Return the kernel's prototype in OpenCL C."""
        parameters = [
            f"__global {'const ' * (name not in self.outputs)}{C_TYPES[desc.dtype.name]}* {name}"
            for name, desc in self.buffers.items()
        ]
        parameters += [f"{jit.get_scalar_type(v)} {name}" for name, v in self.scalars.items()]
        return f"__kernel void {kernel_name}({', '.join(parameters)})"

    def make_plan(self, kernel_name: str, text: str) -> Plan:
        """Return the plan that runs the kernel `kernel_name` of the source `text`."""
        kinds = {
            n: BufferKind.OUTPUT if n in self.outputs else BufferKind.INPUT for n in self.buffers
        }
        buffers = [Buffer(name, kinds[name], desc) for name, desc in self.buffers.items()]
        roles = arguments(*((kind.name, name) for name, kind in kinds.items()))
        run_time = tuple(self.scalars)
        launch = Launch(kernel_name, self.scalars, roles, self.global_size, None, run_time, text)
        return Plan.of([*buffers, launch], self.outputs)


def describe_repeats(operands: Mapping[str, Desc | None], output: Desc) -> dict[str, int]:
    """Return the scalars by which output element i reads `name[i / name_repeat % name_length]`."""
    scalars: dict[str, int] = {}
    for name, desc in operands.items():
        if desc is None:
            continue
        shape = (1,) * (len(output.shape) - len(desc.shape)) + desc.shape
        varying = [axis for axis, size in enumerate(shape) if size > 1]
        start, stop = (varying[0], varying[-1] + 1) if varying else (0, 0)
        if shape[start:stop] != output.shape[start:stop]:
            raise ArgumentError(
                f"a plain signature cannot describe {name}, whose shape {desc.shape} is broadcast "
                f"along an inner axis of {output.shape}"
            )
        scalars |= {f"{name}_repeat": math.prod(output.shape[stop:]), f"{name}_length": desc.size}
    return scalars


def describe_matrix_pitches(
    name: str, desc: Desc, axes: str, batch_shape: tuple[int, ...]
) -> dict[str, int]:
    """Return the pitches of a dense stack of matrices, whose rows are y and columns x in `axes`."""
    dense = describe_dense(desc.shape, desc.dtype)
    sizes = dict(zip(axes[::-1], desc.shape[::-1], strict=False))
    pitches = get_pitches(dense, axes)
    matrix_size = sizes.get("y", 1) * sizes.get("x", 1)
    if desc.size not in (matrix_size, matrix_size * math.prod(batch_shape)):
        raise ArgumentError(
            f"a plain signature cannot describe {name}, whose shape {desc.shape} is broadcast "
            f"along only some of the leading axes {batch_shape}"
        )
    return {
        f"{name}_batch_pitch": matrix_size if desc.size > matrix_size else 0,
        f"{name}_row_pitch": pitches.get("y", 0),
        f"{name}_column_pitch": pitches.get("x", 0),
    }
