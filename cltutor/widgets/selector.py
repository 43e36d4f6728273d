"""Selector: which kernel wins a job, and why each of the others loses."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from cltutor.core.descriptor import BLOCKED, C_TYPES, Desc, LayoutKind
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentTypeError, LimitError
from cltutor.core.launch import Launch
from cltutor.core.operator import Operator
from cltutor.core.plan import BufferKind, Plan
from cltutor.core.selector import STAGES
from cltutor.display import charts, colours, displays, grids, kernel_source, plan_diagram
from cltutor.display.grids import Cell
from cltutor.display.network_diagram import format_desc
from cltutor.display.picture import Picture, add_title, column, text
from cltutor.display.regions import Regions, make_region
from cltutor.opencl import drivers
from cltutor.ops.eager import REORDERED_INPUT
from cltutor.ops.reorder import Reorder
from cltutor.runtime.tensors import tensor
from cltutor.runtime.tuner import tune
from cltutor.widgets import calls
from cltutor.widgets.calls import Expression, OpCall
from cltutor.widgets.controls import (
    Control,
    make_button,
    make_choice,
    make_option_slider,
    make_slider,
)
from cltutor.widgets.explorer import Explorer, Scene, Settings, to_dtype_name
from cltutor.widgets.movement import get_layout_options

SIZES = (1, 3, 8, 16, 17, 32, 64, 100, 128, 256, 257, 512)
MAX_SIZE = 1024
LAYOUTS_BY_KIND = dict(zip(LayoutKind, ("bfyx", "yxfb", BLOCKED), strict=True))
SOURCE_LINE_COUNT = 14  # drawn at once


class Selector(Explorer):
    """Selector(op="lstm", dtype="float32", layout="bfyx", size=64), or
    Selector(op, *args, **kwargs) for a call of your own, such as Selector(ct.reorder, x, "yxfb").
    """

    defaults: ClassVar[Settings] = {
        "op": "lstm",
        "dtype": "float32",
        "layout": "bfyx",
        "size": 64,
        "device": None,  # the current one; else as `ct.use` takes it
        "line": 0,  # how far the source is scrolled
        "measure": False,
    }
    presets: ClassVar[dict[str, Settings]] = {
        "LSTM": {},
        "Slice": {"op": "strided_slice", "size": 256},
        "Blocked": {"op": "strided_slice", "layout": BLOCKED},
        "Transpose": {"op": "reorder", "size": 256},
        "Pooling": {"op": "pooling", "size": 8},
        "Convolution": {"op": "convolution", "layout": BLOCKED, "size": 8},
        "A miss": {"op": "lstm_elt", "dtype": "bool"},
    }
    unfolded = ("op", "dtype", "layout", "size")
    example_settings: ClassVar = unfolded
    resets: ClassVar = dict.fromkeys(defaults, ("measure",))  # measured times belong to one job
    hint = (
        "Three tests. map: is the kernel listed for this type and layout? key: has it every "
        "feature that the job needs, and is this its kind of device? validate: do the sizes suit "
        "it?\nPoint at the map to see the kernels in each entry, and click to ask for it."
    )

    def __init__(self, op: object = None, *args: object, **keywords: Any) -> None:
        setting_names = ("controls", "device", "line", "measure")
        self.user_data, settings = calls.split_user_call(op, args, keywords, setting_names)
        if self.user_data:
            settings.setdefault("controls", ("device", "line"))
        super().__init__(**settings)

    def _store_setting(self, name: str, value: Any) -> None:
        super()._store_setting(name, to_dtype_name(value, C_TYPES) if name == "dtype" else value)

    def _controls(self) -> list[Control]:
        settings, devices = self.settings, drivers.devices()
        device_choice = make_choice("device", "device", self._device_index, range(len(devices)))
        device_choice["option_labels"] = [repr(device) for device in devices]
        controls = [
            make_choice("op", "op", settings["op"], calls.list_example_names()),
            make_choice("dtype", "type", settings["dtype"], C_TYPES),
            make_choice("layout", "layout", settings["layout"], get_layout_options("bfyx")),
            make_option_slider(
                "size", "size", settings["size"], sorted({*SIZES, settings["size"]})
            ),
            device_choice,
            make_slider("line", "scroll the source", settings["line"], 0, self._max_scroll),
            make_button("measure", "Measure"),
        ]
        return [c for c in controls if not self.user_data or c["name"] not in self.example_settings]

    def _make_example_call(self) -> tuple[OpCall, Desc]:
        """Return the example of the setting `op`, and the descriptor of its first operand."""
        size, dtype, layout = (self.settings[name] for name in ("size", "dtype", "layout"))
        if not 1 <= size <= MAX_SIZE:
            raise LimitError(f"an example's size is at least 1 and at most {MAX_SIZE}, not {size}")
        assignments: dict[str, Desc] = {}

        def make_operand(name: str, shape: tuple[int, ...]) -> Expression:
            """Only the first operand gets the layout."""
            value, code = np.ones(shape, dtype), f"np.ones({shape}, {dtype!r})"
            if assignments:
                return Expression(value, code)
            operand = tensor(value, layout)
            assignments[f"{name} = ct.tensor({code}, {layout!r})"] = operand.desc
            return Expression(operand, name)

        call = calls.make_example_call(self.settings["op"], size, make_operand)
        ((assignment, desc),) = assignments.items()
        return replace(call, setup_code=f"{call.setup_code}\n{assignment}"), desc

    def _draw(self) -> Scene:
        regions: Regions = {}
        measure, name = self.settings["measure"], self.settings["op"]
        with use_device(self.settings["device"]) as device:
            self._device_index, self._max_scroll = drivers.devices().index(device), 0
            call, example_desc = (
                (self.user_data, None) if self.user_data else self._make_example_call()
            )
            code = "" if self.settings["device"] is None else f"ct.use({self._device_index})\n"
            code += call.format_code("ct.tune" if measure else "ct.explain")
            try:
                plan = call.make_plan()
            except ArgumentTypeError as map_miss:
                if example_desc is None:
                    raise
                implementation_map = self._draw_map(name, example_desc, regions)
                return Scene(
                    column(implementation_map, text(map_miss, "alarm")), code, None, regions
                )
            tuning = call.apply_function(tune, remember=False, progress=False) if measure else None
        # A reorder around the op's own kernel is a stage too, but not the subject of the call.
        candidates = [
            c for c in plan.candidates if c.stage != Reorder.stage.name
        ] or plan.candidates
        stages = [candidate.stage for candidate in candidates]
        stage = name if name in stages and not self.user_data else [name, *stages][-1]
        desc = get_input_desc(plan)
        is_converted = example_desc not in (None, desc) or REORDERED_INPUT in plan.buffers
        conversion = f"The op first converts x to {format_desc(desc)}."
        rule = "of the kernels that pass all three, the lowest priority wins"
        winners = {c.name for c in plan.candidates if c.chosen and c.stage == stage}
        launches = [launch for launch in plan.launches if launch.kernel in winners] or plan.launches
        picture = column(
            self._draw_map(stage, desc, regions),
            text(conversion if is_converted else "", "note"),
            add_title("2. The tests", rule, displays.verdicts(candidates)),
            displays.draw_value(tuning) if tuning else Picture(),
            self._draw_source(launches[-1])
            if launches
            else text(plan_diagram.NO_LAUNCH_NOTE, "note"),
        )
        return Scene(picture, code, plan, regions)

    def _draw_map(self, stage: str, desc: Desc, regions: Regions) -> Picture:
        """Draw the implementation map of `stage`, with the entry for `desc` outlined."""
        kernels = STAGES[stage].get_implementation_map()
        if not kernels:  # the operator is composed of others
            return Picture()

        def make_cell(dtype: str, kind: LayoutKind) -> Cell:
            names, key = kernels.get((dtype, kind), []), f"{dtype}.{kind}"
            click = {} if self.user_data else {"dtype": dtype, "layout": LAYOUTS_BY_KIND[kind]}
            tooltip = f"({dtype}, {kind}): {', '.join(names) or 'a miss; no kernel handles it'}"
            regions[key] = make_region(tooltip, **click)
            is_current = (dtype, kind) == (desc.dtype.name, desc.layout_kind)
            if not names:
                return Cell("miss", "", "bad" if is_current else "empty", key)
            return Cell(str(len(names)), colours.READ_FILL, "mark" * is_current, key)

        rows = {"": [Cell(dtype, style="header") for dtype in C_TYPES]}
        rows |= {kind: [make_cell(dtype, kind) for dtype in C_TYPES] for kind in LayoutKind}
        note = "how many kernels take each type and layout; this job is marked"
        return add_title(f"1. The map of {stage}", note, grids.draw_named_rows(rows))

    def _draw_source(self, launch: Launch) -> Picture:
        first_line = min(kernel_source.get_signature(launch))
        self._max_scroll = max(0, launch.template.count("\n") - first_line + 1 - SOURCE_LINE_COUNT)
        first_line += max(0, min(self.settings["line"], self._max_scroll))
        lines = range(first_line, first_line + SOURCE_LINE_COUNT)
        source = charts.listing(launch.template, kernel_source.get_dead_line_marks(launch), lines)
        return add_title(f"3. {launch.kernel}", plan_diagram.format_work_size(launch), source)


@contextmanager
def use_device(choice: Device | int | str | None) -> Iterator[Device]:
    """Select a device temporarily, so that the rest of the notebook keeps its own."""
    previous = drivers.get_context().device
    device = drivers.use(previous if choice is None else choice)
    try:
        yield device
    finally:
        drivers.use(previous)


def get_input_desc(plan: Plan) -> Desc:
    """Return the first input as the kernels get it, which may be after a reorder."""
    first_input = next(
        buffer for buffer in plan.buffers.values() if buffer.kind is BufferKind.INPUT
    )
    given = plan.buffers.get(Operator.input_names[0], first_input)
    return plan.buffers.get(REORDERED_INPUT, given).desc
