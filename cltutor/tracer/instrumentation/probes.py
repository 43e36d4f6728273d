"""The C text that checks and logs one access. kernels/tracer/access.cl defines what it calls."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from clang.cindex import TypeKind

from cltutor.tracer import records
from cltutor.tracer.frontend import syntax
from cltutor.tracer.frontend.syntax import Node
from cltutor.tracer.instrumentation.output import Operand, Output, format_type
from cltutor.tracer.records import READ, WRITE

UPDATE = READ | WRITE
# The suffix of tracer_open's fast path for each address space. A generic pointer has none.
FAST_PATHS = {"global": "_global", "constant": "_global", "local": "_local", "private": "_private"}


@dataclass(frozen=True)
class Probe:
    """One access in the source."""

    flags: int  # of records.py, but for those that the other fields give
    space: str
    size: int  # in bytes
    alignment: int
    lane: np.dtype
    site: str  # the `site, line` arguments
    run_time_flags: str = "0"  # a C expression

    @classmethod
    def create(cls, output: Output, node: Node, flags: int, type_: Any, count: int = 1) -> Probe:
        """Return the probe at `node` for `count` consecutive objects of `type_`."""
        canonical, lane = type_.get_canonical(), syntax.get_lane_dtype(type_)
        size, alignment = canonical.get_size(), type_.get_align()
        if canonical.kind in syntax.VECTORS:  # a float3 has a lane of padding
            size = lane.itemsize * canonical.element_count
        if lane.kind == "V":
            lane = np.dtype(f"u{min(canonical.get_align(), 8)}")
        if canonical.kind == TypeKind.RECORD:
            flags |= records.AGGREGATE
        space = syntax.get_address_space(type_)
        output.max_access_bytes = max(output.max_access_bytes, count * canonical.get_size())
        output.accessed_spaces.add(space)
        return cls(flags, space, count * size, alignment, lane, output.add_site(node))

    def narrow(self, lane_count: int, continues: bool) -> Probe:
        """Return the probe for `lane_count` consecutive lanes of this vector."""
        flags, width = self.flags | continues * records.CONTINUES, self.lane.itemsize
        return replace(self, flags=flags, size=lane_count * width, alignment=1)

    def format_open(self, pointer: str, pointer_type: str) -> str:
        """Return the expression that checks the tagged `pointer`, and gives the real one."""
        suffix = FAST_PATHS.get(self.space, "")
        return f"({pointer_type})tracer_open{suffix}({self._format_arguments(pointer)})"

    def format_close(self, pointer: str, value_address: str) -> str:
        """Return the statement that follows a write."""
        value = f"(const __private void*)({value_address})"
        return f"tracer_close({self._format_arguments(pointer)}, {value});"

    def format_location(self, pointer: str) -> str:
        space = f"TRACER_{self.space.upper()} << TRACER_SPACE_SHIFT"
        return f"tracer_locate((tracer_size)({pointer}), {space})"

    def _format_arguments(self, pointer: str) -> str:
        flags = self.flags | {"f": records.FLOAT, "i": records.SIGNED}.get(self.lane.kind, 0)
        flags |= self.lane.itemsize.bit_length() - 1
        flags |= records.Space[self.space.upper()] << records.SPACE_SHIFT
        flags |= self.alignment.bit_length() - 1 << records.ALIGNMENT_SHIFT
        flags_text = f"{flags} | {self.run_time_flags}"
        return f"tracer_, (tracer_size)({pointer}), {self.size}, {flags_text}, {self.site}"


def format_type_name(type_: Any) -> str:
    """Return the name of a scalar or vector type."""
    return syntax.describe("", type_).type_name


def format_lane_type(type_: Any) -> str:
    return format_type_name(type_).rstrip("0123456789")


def bind_operand(operand: Node, name: str) -> Operand:
    """Return an operand for Output.sequence, which stores its converted value in `name`."""
    is_number = operand.type.kind.name in syntax.NUMBER_KINDS and operand.type.kind != TypeKind.BOOL
    if is_number or operand.type.kind in syntax.VECTORS:
        return Operand.bind(operand, format_type_name(operand.type), name)
    return Operand.bind(operand, format_type(operand.text), name)
