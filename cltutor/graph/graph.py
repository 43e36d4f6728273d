"""A Graph is a network for one set of input shapes: operators, joined by named tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

import numpy as np

from cltutor.core.descriptor import Desc
from cltutor.core.operator import Operator, OptionalDescs


class UserKernel(Protocol):
    """The part of ct.Kernel that a graph needs."""

    @property
    def source(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def defines(self) -> Mapping[str, object]: ...
    @property
    def parameters(self) -> Sized: ...


@dataclass(frozen=True)
class Origin:
    """A node of the model file."""

    name: str
    op_type: str


@dataclass(frozen=True)
class Node:
    name: str
    operator: Operator
    inputs: tuple[str | None, ...]  # None for an omitted operand
    outputs: tuple[str, ...]
    origins: tuple[Origin, ...] = ()  # the model's nodes whose work it does
    view: Desc | None = None  # if it needs no launch: its output, in memory shared with its inputs
    replacement: UserKernel | None = None  # runs in place of the selector's choice

    @property
    def output(self) -> str:
        return self.outputs[0]

    def get_input_descs(self, descs: Mapping[str, Desc]) -> OptionalDescs:
        return tuple(descs[name] if name else None for name in self.inputs)

    def infer_descs(self, descs: Mapping[str, Desc]) -> dict[str, Desc]:
        """Return the descriptor of each output, given `descs` of the inputs."""
        outputs = (
            (self.view,) if self.view else infer_outputs(self.operator, self.get_input_descs(descs))
        )
        return dict(zip(self.outputs, outputs, strict=True))


@lru_cache(maxsize=4096)
def infer_outputs(operator: Operator, inputs: OptionalDescs) -> tuple[Desc, ...]:
    return tuple(filter(None, operator.infer_outputs(inputs)))


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    nodes: tuple[Node, ...]  # in the order in which they run
    descs: Mapping[str, Desc]  # of every tensor
    inputs: tuple[str, ...]
    outputs: Mapping[str, str]  # the tensor that holds each requested result
    constants: Mapping[str, np.ndarray]
    # For each tensor that depends on no input's elements, a function that computes it on the host.
    evaluators: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    # For each status tensor of an IndexCheck, the error message, with {} for the invalid index.
    checks: Mapping[str, str] = field(default_factory=dict)
    reuses_memory: bool = False

    def find_node(self, name: str) -> Node | None:
        """Return the node called `name`, or else the last that does the work of that model node."""
        matches = [node for node in self.nodes if node.name == name]
        matches += [n for n in reversed(self.nodes) if any(o.name == name for o in n.origins)]
        return matches[0] if matches else None

    def __repr__(self) -> str:
        return (
            f"Graph({len(self.nodes)} nodes, {', '.join(self.inputs)} -> {', '.join(self.outputs)})"
        )


def make_unique_name(name: str, counts: dict[str, int]) -> str:
    """Return `name`, with a number appended if `counts` has it already, and record the result."""
    unique = name
    while unique in counts:
        counts[name] += 1
        unique = f"{name}#{counts[name]}"
    counts[unique] = 1
    return unique
