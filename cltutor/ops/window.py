"""The sliding window of a convolution or a pooling."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from cltutor.core import jit, validation
from cltutor.core.descriptor import MAX_LENGTH, Desc, Padding
from cltutor.core.errors import ArgumentError

SAME_PADS = ("same_upper", "same_lower")  # the side that gets the odd element, as in ONNX


@dataclass(frozen=True)
class Window:
    """Each tuple has an entry for each spatial axis. An empty one stands for the default."""

    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()
    pads: Padding | str = ()  # (before, after) for each axis, or one of SAME_PADS
    dilations: tuple[int, ...] = ()
    ceil_mode: bool = False  # whether a last window that overhangs the pads counts

    def __post_init__(self) -> None:
        rank = len(self.shape)
        if not 1 <= rank <= 3:
            raise ArgumentError(f"a window has 1 to 3 spatial axes; got shape {self.shape}")
        for name in ("shape", "strides", "dilations"):
            values = tuple(getattr(self, name) or (1,) * rank)
            if len(values) != rank or not all(1 <= value <= MAX_LENGTH for value in values):
                raise ArgumentError(
                    f"the window's {name} must be {rank} positive 32-bit integers; got {values}"
                )
            object.__setattr__(self, name, values)
        if self.pads not in SAME_PADS:
            pads: Any = tuple(map(tuple, self.pads or ((0, 0),) * rank))
            if len(pads) != rank or any(len(sides) != 2 or min(sides) < 0 for sides in pads):
                raise ArgumentError(
                    f"pads must be {rank} pairs (before, after), each 0 or more; got {self.pads}"
                )
            object.__setattr__(self, "pads", pads)

    @property
    def axes(self) -> str:
        """The letters by which kernels know the axes of the input and the output."""
        return "bf" + "zyx"[-len(self.shape) :]

    @property
    def extents(self) -> tuple[int, ...]:
        """How many input elements the dilated window spans, along each axis."""
        return tuple((n - 1) * d + 1 for n, d in zip(self.shape, self.dilations, strict=True))

    def resolve_pads(self, source: Desc) -> Padding:
        """Return (before, after) for each spatial axis of `source`."""
        if not isinstance(self.pads, str):
            return self.pads
        pads = []
        for size, extent, stride in zip(source.shape[2:], self.extents, self.strides, strict=True):
            total = max(0, (size - 1) // stride * stride + extent - size)
            before = total // 2 if self.pads == "same_upper" else total - total // 2
            pads.append((before, total - before))
        return tuple(pads)

    def compute_output_sizes(self, source: Desc) -> tuple[int, ...]:
        """Return how many windows fit along each spatial axis of `source`."""
        if len(source.shape) != 2 + len(self.shape):
            raise ArgumentError(
                f"a window of shape {self.shape} needs an input of {2 + len(self.shape)} axes, "
                f"(batch, features, *spatial); got shape {source.shape}"
            )
        pads, counts = self.resolve_pads(source), []
        for size, (before, after), extent, stride in zip(
            source.shape[2:], pads, self.extents, self.strides, strict=True
        ):
            count = (before + size + after - extent + self.ceil_mode * (stride - 1)) // stride + 1
            if self.ceil_mode and (count - 1) * stride >= before + size:
                count -= 1  # no window starts in the trailing pad
            if count < 1 or before + size + after + stride > MAX_LENGTH:
                raise ArgumentError(
                    f"a window that spans {self.extents} does not fit an input of spatial size "
                    f"{source.shape[2:]} with pads {pads}"
                )
            counts.append(count)
        return tuple(counts)

    def describe_plain_call(
        self, source: Desc, output: Desc
    ) -> tuple[dict[str, int], tuple[int, int]]:
        """Return a plain signature's scalars, and the output's (width, height or 1)."""
        if len(self.shape) > 2:
            raise ArgumentError(f"a plain signature has 1 or 2 spatial axes; got {self.shape}")
        scalars: dict[str, int] = {}
        for names, values, default in (
            (("in_height", "in_width"), source.shape[2:], 1),
            (("out_height", "out_width"), output.shape[2:], 1),
            (("window_height", "window_width"), self.shape, 1),
            (("stride_y", "stride_x"), self.strides, 1),
            (("pad_y", "pad_x"), [before for before, _ in self.resolve_pads(source)], 0),
            (("dilation_y", "dilation_x"), self.dilations, 1),
        ):
            scalars |= dict(zip(names, (default, *values)[-2:], strict=True))
        return scalars, (scalars["out_width"], scalars["out_height"])

    def make_constants(self, source: Desc) -> dict[str, jit.Constant]:
        """Return clDNN's constants, such as FILTER_SIZE_X, for the axes z, y and x."""
        before, after = zip(*self.resolve_pads(source), strict=True)
        return {
            f"{name}_SIZE_{axis}": value
            for name, values, default in (
                ("FILTER", self.shape, 1),
                ("STRIDE", self.strides, 1),
                ("DILATION", self.dilations, 1),
                ("PADDING", before, 0),
                ("PADDING_AFTER", after, 0),
            )
            for axis, value in zip("XYZ", (*values[::-1], *[jit.Fixed(default)] * 2), strict=False)
        }


def parse_window(
    shape: tuple[int, ...], stride: Any, padding: Any, dilation: Any, ceil_mode: bool = False
) -> Window:
    """Return the window of an eager call, in which one number stands for every axis."""
    is_hashable = type(stride) is type(padding) is type(dilation) is int
    parse = _parse_window if is_hashable else _parse_window.__wrapped__
    return parse(shape, stride, padding, dilation, bool(ceil_mode))


@functools.lru_cache(maxsize=256)  # parsing takes as long as a small convolution
def _parse_window(
    shape: tuple[int, ...], stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> Window:
    rank = len(shape)
    pads: Padding | str
    if isinstance(padding, str):
        name = validation.to_choice(padding, "padding", ("valid", "same", *SAME_PADS))
        pads = {"valid": (), "same": "same_upper"}.get(name, name)  # type: ignore[assignment]
    else:
        pads = parse_pads(padding, rank, "padding")
    strides = expand_integers(stride, rank, "stride")
    return Window(shape, strides, pads, expand_integers(dilation, rank, "dilation"), ceil_mode)


def expand_integers(values: Any, rank: int, name: str) -> tuple[int, ...]:
    """Return `values` as integers, repeating a single one `rank` times."""
    integers = validation.to_integers(values, name)
    return integers * rank if len(integers) == 1 else integers


def parse_pads(pads: Any, rank: int, name: str) -> Padding:
    """Return (before, after) for each axis, given a number, or a number or a pair for each axis."""
    entries = [expand_integers(entry, 2, name) for entry in validation.to_list(pads)]
    if len(entries) not in (1, rank) or any(len(entry) != 2 for entry in entries):
        raise ArgumentError(
            f"{name} must be a number, or a number or a pair (before, after) for each of "
            f"{rank} axes; got {pads!r}"
        )
    return tuple((before, after) for before, after in (entries * rank)[:rank])
