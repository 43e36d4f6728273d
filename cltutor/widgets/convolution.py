"""Convolution: one output's window, weights and addresses, from a trace of the reference kernel."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core import validation
from cltutor.core.descriptor import BLOCKED, describe
from cltutor.core.errors import ArgumentError, LimitError
from cltutor.display.convolution_diagram import ConvolutionDiagram
from cltutor.ops.convolution.operator import convolution
from cltutor.ops.window import parse_window
from cltutor.runtime.tensors import Tensor, operand, tensor
from cltutor.tracer.tracing import trace_call
from cltutor.widgets.controls import Control, make_option_slider, make_slider
from cltutor.widgets.explorer import Explorer, Scene, Settings
from cltutor.widgets.movement import MAX_EXAMPLE_LENGTH, unravel_index

KERNEL_NAME = "convolution_gpu_ref"
LAYOUTS = ("bfyx", "byxf", BLOCKED)
WINDOW_SLIDER_RANGES = {"stride": (1, 3), "padding": (0, 2), "dilation": (1, 3)}
MAX_FULLY_LOGGED_PRODUCTS = 2**15  # a larger job logs only the selected output's work-group
MAX_PRODUCTS, MAX_FILTER_SIZE = 2**28, 2**13


def convert_operand(value: ArrayLike, name: str, axes: str) -> np.ndarray:
    """Return a float32 copy of `value` with four axes. A matrix becomes a single plane."""
    array = np.array(operand(value, name), np.float32)
    if array.ndim not in (2, 4) or not array.size:
        raise ArgumentError(
            f"{name} must have the axes ({axes}, height, width), or only (height, width), and at "
            f"least one element; got shape {array.shape}"
        )
    return array if array.ndim == 4 else array[None, None]


class Convolution(Explorer):
    """Convolution(x=None, weights=None, bias=None, stride=1, padding=1, dilation=1, layout="bfyx")

    With data of your own, `padding` starts at 0.
    `output` selects an element of the result, as (b, f, y, x) or by its flat index.
    """

    defaults: ClassVar[Settings] = {
        "stride": 1,
        "padding": 1,
        "dilation": 1,
        "groups": 1,
        "layout": "bfyx",
        "output": None,
        "shape": (1, 2, 4, 5),
        "filter_count": 2,
        "filter_size": 3,
    }
    presets: ClassVar[dict[str, Settings]] = {
        "3 × 3": {},
        "Corner": {"output": 0},
        "Stride 2": {"stride": 2},
        "Dilated": {"dilation": 2, "padding": 2},
        "1 × 1": {"filter_size": 1, "padding": 0},
        "Depthwise": {"groups": 2},
        "16 features": {"shape": (1, 16, 4, 5), "filter_count": 1, "layout": BLOCKED},
    }
    example_settings: ClassVar = ("shape", "filter_count", "filter_size")
    unfolded = ("stride", "padding", "dilation", "layout")
    hint = (
        "Each output is the sum of the inputs under its window, each times a weight.\n"
        "Point at an output to see what its work-item read, and click to select it. "
        "Point at an input to see which outputs read it."
    )

    def __init__(
        self,
        x: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        **settings: Any,
    ) -> None:
        if x is not None and weights is not None:
            self.user_data = (
                convert_operand(x, "x", "batch, features"),
                convert_operand(weights, "weights", "filters, features"),
                None if bias is None else np.array(operand(bias, "bias"), np.float32),
            )
            settings.setdefault("padding", 0)  # as in ct.convolution
            if isinstance(x, Tensor) and len(x.shape) == 4:
                settings.setdefault("layout", x.layout)
        elif any(value is not None for value in (x, weights, bias)):
            raise ArgumentError("give x together with weights, as in Convolution(x, weights)")
        super().__init__(**settings)

    def _store_setting(self, name: str, value: Any) -> None:
        if name in WINDOW_SLIDER_RANGES:  # also a pair, or "same": the op checks them
            self.settings[name] = value.tolist() if isinstance(value, np.ndarray) else value
        elif name == "shape":
            if len(shape := validation.to_integers(value, name)) != 4:
                raise ArgumentError(f"shape must be (batch, features, height, width); got {shape}")
            self.settings[name] = shape
        else:
            super()._store_setting(name, value)

    def _controls(self) -> list[Control]:
        settings, controls = self.settings, []
        for name, (low, high) in WINDOW_SLIDER_RANGES.items():
            position = settings[name] if isinstance(settings[name], int) else low
            controls.append(
                make_slider(name, name, position, low, high, value_text=str(settings[name]))
            )
        selected, output_count = self._scene.resolved_settings["output"], self.result.desc.size
        controls += [
            make_option_slider("layout", "layout", settings["layout"], LAYOUTS),
            make_slider("output", "output", selected, 0, output_count - 1, play=True),
        ]
        if self.user_data is None:
            controls += [
                make_slider("filter_count", "filters", settings["filter_count"], 1, 4),
                make_slider("filter_size", "filter size", settings["filter_size"], 1, 5),
            ]
            for index, axis, maximum in ((1, "f", 20), (2, "y", 8), (3, "x", 12)):
                size = settings["shape"][index]
                controls.append(make_slider(f"shape.{index}", f"size of {axis}", size, 1, maximum))
        return controls

    def _make_operands(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, str]:
        """Return x, the weights and the bias, and the Python that creates the first two."""
        settings = self.settings
        if self.user_data is not None:
            x, weights, bias = self.user_data
            code = f"x = ct.tensor(np.float32(x).reshape{x.shape}, {settings['layout']!r})\n"
            return x, weights, bias, f"{code}weights = np.float32(weights).reshape{weights.shape}"
        shape, size = tuple(settings["shape"]), settings["filter_size"]
        group_size = max(1, shape[1] // max(1, settings["groups"]))
        filter_shape = settings["filter_count"], group_size, size, size
        if min(*shape, *filter_shape) < 1:
            raise ArgumentError(f"sizes must be positive; got x {shape}, weights {filter_shape}")
        length, weight_count = math.prod(shape), math.prod(filter_shape)
        if max(length, weight_count) > MAX_EXAMPLE_LENGTH:
            raise LimitError(f"an example has at most {MAX_EXAMPLE_LENGTH:,} slots; shrink an axis")
        x = np.arange(length, dtype=np.float32).reshape(shape) % 7 + 1
        weights = np.arange(weight_count, dtype=np.float32).reshape(filter_shape) % 5 - 2
        code = (
            f"x = ct.tensor(np.arange({length}, dtype='float32').reshape{shape} % 7 + 1, "
            f"{settings['layout']!r})\n"
            f"weights = np.arange({weight_count}, dtype='float32').reshape{filter_shape} % 5 - 2"
        )
        return x, weights, None, code

    def _select_output(self, shape: tuple[int, ...]) -> int:
        """Return the flat index of the selected output. The default is near the first corner."""
        desc = describe(shape, np.float32)
        if isinstance(self.settings["output"], tuple | list):
            return desc.address(*self.settings["output"])
        default = desc.address(0, 0, *(min(2, (size - 1) // 2) for size in shape[2:]))
        return self._clamp_index("output", desc.size, default)

    def _draw(self) -> Scene:
        x, weights, bias, code = self._make_operands()
        source = tensor(x, self.settings["layout"])
        options = {name: self.settings[name] for name in (*WINDOW_SLIDER_RANGES, "groups")}
        call = convolution.prepare(source, weights, bias, **options, kernel=KERNEL_NAME)
        shape, (launch,) = call.plan.buffers["output"].desc.shape, call.plan.launches
        product_count = math.prod(shape) * weights[0].size
        if product_count > MAX_PRODUCTS or weights[0].size > MAX_FILTER_SIZE:
            raise LimitError(
                f"the widget traces at most {MAX_PRODUCTS:,} products, and {MAX_FILTER_SIZE:,} for "
                f"one output; this job has {product_count:,} and {weights[0].size:,}. Pass a slice "
                "of x and weights"
            )
        selected = self._select_output(shape)
        assert launch.local_size
        group = selected // launch.local_size[0]  # work-item n computes output n
        trace = trace_call(call, None if product_count <= MAX_FULLY_LOGGED_PRODUCTS else (group,))
        window = parse_window(weights.shape[2:], *(options[name] for name in WINDOW_SLIDER_RANGES))
        diagram = ConvolutionDiagram(trace, source, weights, window, unravel_index(selected, shape))
        arguments = ["x", "weights", *["bias"] * (bias is not None)]
        arguments += [f"{name}={value!r}" for name, value in options.items()]
        code += f"\nct.convolution({', '.join(arguments)})"
        return Scene(
            diagram.draw_picture(), code, trace.result, diagram.regions, {"output": selected}
        )
