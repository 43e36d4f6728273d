"""Draw when each buffer of a plan is live, against the memory that it occupies."""

import itertools
from collections.abc import Mapping

from cltutor.core.composition import compute_lifetimes
from cltutor.core.plan import Plan
from cltutor.display import colours
from cltutor.display.fonts import measure_text
from cltutor.display.network_formatting import format_bytes, shorten_name
from cltutor.display.picture import MAX_WIDTH, Picture, add_title, column, text
from cltutor.display.regions import Regions, make_region
from cltutor.display.svg import make_group, make_path, make_polyline, make_rect, make_text

LEFT_MARGIN = 56
PLOT_WIDTH = MAX_WIDTH - LEFT_MARGIN - 4
MIN_LABEL_WIDTH, MIN_LABEL_HEIGHT = 56, 14
ARENA_FILLS = colours.make_tint(colours.SKY, 0.7), colours.make_tint(colours.SKY, 0.4)
SEPARATE_FILL = colours.make_tint(colours.GREEN, 0.45)


def compute_live_bytes(plan: Plan, lifetimes: Mapping[str, range]) -> list[int]:
    """Return, for each launch, the total size of the buffers that are live during it."""
    differences = [0] * (len(plan.launches) + 2)
    for name, lifetime in lifetimes.items():
        differences[lifetime.start] += plan.buffers[name].desc.nbytes
        differences[lifetime.stop] -= plan.buffers[name].desc.nbytes
    return list(itertools.accumulate(differences))[: len(plan.launches)]


def compute_offsets(plan: Plan) -> dict[str, int]:
    """Return each computed buffer's first byte, as if all allocations were consecutive."""
    offsets: dict[str, int] = {}
    total = 0
    for name, buffer in plan.buffers.items():
        if buffer.arena:
            offsets[name] = offsets[buffer.arena] + buffer.byte_offset
        elif buffer.is_computed and not buffer.view_of:
            offsets[name] = total
            total += buffer.desc.nbytes
    return offsets


def draw_memory_plan(
    plan: Plan, selected: str | None, regions: Regions, height: int = 270
) -> Picture:
    """Draw one rectangle for each buffer. Those that the node `selected` writes are outlined."""
    lifetimes, offsets = compute_lifetimes(plan), compute_offsets(plan)
    live_bytes = compute_live_bytes(plan, lifetimes)
    if not (peak_bytes := max(live_bytes, default=0)):
        return text("No launch writes a buffer.", "note")
    total, launch_count = plan.activation_bytes, len(plan.launches)
    x_scale, y_scale = PLOT_WIDTH / launch_count, height / total
    body = outlines = ""
    for index, (name, lifetime) in enumerate(lifetimes.items()):
        buffer, writer = plan.buffers[name], plan.launches[lifetime.start]
        stop, size = min(lifetime.stop, launch_count), buffer.desc.nbytes
        width, box_height = (
            max(1, (stop - lifetime.start) * x_scale - 1),
            max(2, size * y_scale - 1),
        )
        x = LEFT_MARGIN + lifetime.start * x_scale
        y = max(0, height - offsets[name] * y_scale - box_height)
        fill = ARENA_FILLS[index % 2] if buffer.arena else SEPARATE_FILL
        box = make_rect(x, y, width, box_height, fill=fill)
        if (
            width >= min(MIN_LABEL_WIDTH, measure_text(name, "tick") + 6)
            and box_height >= MIN_LABEL_HEIGHT
        ):
            label = shorten_name(name, "tick", width - 6)
            box += make_text(x + width / 2, y + box_height / 2 + 3, label, "tick")
        body += make_group(box, "filled", f"buffer{index}")
        outlines += make_rect(x, y, width, box_height, "current") * (writer.node == selected)
        location = (
            f"at byte {buffer.byte_offset:,} of the arena"
            if buffer.arena
            else "allocated separately"
        )
        regions[f"buffer{index}"] = make_region(
            f"{name}: {buffer.desc.dtype} {buffer.desc.shape}, {size:,} bytes {location}\n"
            f"Written by {writer.node}, and live from launch {lifetime.start} to {stop - 1}.",
            node=writer.node,
        )
    frame = _draw_axes(height, format_bytes(total))
    plot = Picture(MAX_WIDTH, height + 4, frame + body + outlines).translate(0, 4)
    summary = (
        f"{format_bytes(total)} allocated, {total / peak_bytes:.2f} times the peak of live bytes"
    )
    legend = "Blue buffers share the arena; green ones are allocated separately."
    return column(
        add_title("Memory plan", f"{summary}. {legend}", plot),
        add_title("Live bytes", "during each launch", _draw_live_bytes(live_bytes, height // 4)),
        gap=4,
    )


def _draw_axes(height: int, top_label: str) -> str:
    ticks = ((8, top_label), (height, "0"))
    labels = (make_text(LEFT_MARGIN - 6 - measure_text(t, "tick"), y, t, "tick") for y, t in ticks)
    return make_path(f"M{LEFT_MARGIN - 1} 0V{height + 1}h{PLOT_WIDTH}", "frame") + "".join(labels)


def _draw_live_bytes(live_bytes: list[int], height: int) -> Picture:
    x_scale, y_scale = PLOT_WIDTH / len(live_bytes), height / max(live_bytes)
    points = (
        (LEFT_MARGIN + x * x_scale, height - size * y_scale)
        for index, size in enumerate(live_bytes)
        for x in (index, index + 1)
    )
    body = _draw_axes(height, format_bytes(max(live_bytes))) + make_polyline(points, "curve")
    last = f"launch {len(live_bytes) - 1:,}"
    body += make_text(LEFT_MARGIN, height + 14, "launch 0", "tick")
    body += make_text(
        LEFT_MARGIN + PLOT_WIDTH - measure_text(last, "tick"), height + 14, last, "tick"
    )
    return Picture(MAX_WIDTH, height + 18, body).translate(0, 4)
