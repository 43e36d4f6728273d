"""An Implementation is one kernel for a stage, with its preconditions stated once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Protocol

from cltutor.core.candidate import SelectorTest
from cltutor.core.descriptor import C_TYPES, Desc, LayoutKind, Padding
from cltutor.core.device import Device, DeviceKind
from cltutor.core.plan import Step

REFERENCE_PRIORITY = 9  # a reference kernel runs only when no other kernel can


class Request(Protocol):
    """One job for a stage: any hashable value that has the descriptors of its operands."""

    @property
    def tensors(self) -> Sequence[Desc | None]: ...


class Feature(StrEnum):
    """An entry of clDNN's capability key."""

    BATCHING = "batching"
    PADDING = "padding"
    OFFSET = "offset"
    DIFFERENT_TYPES = "different types"


@dataclass(frozen=True)
class Constraint:
    """What a kernel accepts for an operand."""

    dtypes: Sequence[str] = tuple(C_TYPES)
    layouts: Sequence[str] = tuple(LayoutKind)
    lacks: Sequence[str] = ()  # the Features that it does not have

    def explain_map_miss(self, desc: Desc) -> str | None:
        if desc.dtype.name not in self.dtypes:
            return f"it handles {', '.join(self.dtypes)}, not {desc.dtype}"
        if desc.layout_kind not in self.layouts:
            kinds = " and ".join(self.layouts)
            return f"it handles {kinds} layouts, not {desc.layout}; reorder first"
        return None

    def explain_key_miss(self, desc: Desc, first: Desc) -> str | None:
        """Name a feature that `desc` requires and the kernel lacks. `first` is operand 0."""
        for feature, is_required, description in (
            (Feature.BATCHING, desc.shape[:1] > (1,), "a batch of more than one"),
            (Feature.PADDING, any(map(any, desc.padding)), "padded tensors"),
            (Feature.OFFSET, desc.offset > 0, "a first element that is not at address 0"),
            (Feature.DIFFERENT_TYPES, desc.dtype != first.dtype, "tensors of different types"),
        ):
            if is_required and feature in self.lacks:
                return f"it cannot handle {description}"
        return None


@dataclass(frozen=True)
class Preference:
    """The layouts that a kernel asks the graph compiler for."""

    layout: str  # of the first input
    padding: Padding  # the least that the first input must have; the kernel reads it as zeros
    output_layout: str

    def is_met_by(self, desc: Desc) -> bool:
        """Return whether the first input can stay as it is."""
        return desc.layout == self.layout and all(
            before >= min_before and after >= min_after
            for (before, after), (min_before, min_after) in zip(
                desc.padding, self.padding, strict=True
            )
        )


@dataclass(frozen=True)
class Implementation(Constraint):
    """Its own Constraint applies to each operand that has no entry in `operands`."""

    name: str = field(kw_only=True)
    plan_steps: Callable[..., Iterable[Step]] = field(kw_only=True)  # (request, device, **options)
    priority: int = REFERENCE_PRIORITY
    operands: Mapping[int, Constraint] = field(default_factory=dict)  # by index in `tensors`
    tuned_for: DeviceKind | None = None  # on another kind of device it runs only when forced
    declines: Callable[[Any, Device], str | None] = lambda request, device: None
    avoids: Callable[[Any, Device], str | None] = lambda request, device: None  # unless forced
    prefers: Callable[[Any], Preference | None] = lambda request: None
    variants: Sequence[Mapping[str, int]] = ()  # options for `plan_steps`, which the tuner tries

    @cached_property
    def options_by_variant(self) -> dict[str, Mapping[str, int]]:
        """The options for each variant's name, such as "my_kernel:tile=32"."""
        named: dict[str, Mapping[str, int]] = {self.name: {}}
        for options in self.variants:
            named[f"{self.name}:{','.join(f'{k}={v}' for k, v in options.items())}"] = options
        return named

    def find_objection(self, request: Request, device: Device) -> tuple[SelectorTest, str] | None:
        """Return why the kernel would be slow for `request`, so that it runs only when forced."""
        if self.tuned_for not in (None, device.kind):
            return SelectorTest.KEY, f"it is tuned for a {str(self.tuned_for).upper()}"
        cause = self.avoids(request, device)
        return (SelectorTest.VALIDATE, cause) if cause else None

    def find_failure(self, request: Request, device: Device) -> tuple[SelectorTest, str] | None:
        """Return the first test that `request` fails and the cause, ignoring `tuned_for`."""
        operands = [(self.operands.get(i, self), d) for i, d in enumerate(request.tensors) if d]
        for constraint, desc in operands:
            if cause := constraint.explain_map_miss(desc):
                return SelectorTest.MAP, cause
        for constraint, desc in operands:
            if cause := constraint.explain_key_miss(desc, operands[0][1]):
                return SelectorTest.KEY, cause
        cause = self.declines(request, device)
        return (SelectorTest.VALIDATE, cause) if cause else None
