"""One step of the debugger: its source, its variables, and one variable across the work-group.

Each function adds its hover regions to `regions`. Their clicks are the Debugger widget's commands.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cltutor.display import charts, colours, grids
from cltutor.display.charts import SOURCE_LINE_HEIGHT, get_line_key
from cltutor.display.fonts import measure_text, truncate_text
from cltutor.display.formatting import format_range
from cltutor.display.grids import Cell
from cltutor.display.picture import MAX_WIDTH, Picture, column, overlay_pictures, row, text
from cltutor.display.regions import Regions, make_region
from cltutor.display.svg import make_path, make_rect, make_text
from cltutor.tracer.debugger.steps import Pointer, Step, Steps, VariableValue
from cltutor.tracer.debugger.values import Value
from cltutor.tracer.sites import SiteKind

SOURCE_WIDTH, VARIABLES_WIDTH = 560, 215
MAX_LINES = 15  # of the source, and of the variables
MAX_STORES, MAX_OPERANDS, MAX_ELEMENTS = 2, 8, 32  # drawn at once
MAX_TABLE_ITEMS = 64
MAX_NAME_WIDTH, MAX_CELL_WIDTH = 110, 150


def format_value(value: VariableValue, digit_count: int = 6) -> str:
    """Integers are exact. A float always has a point or an exponent, and what is unset is "?"."""
    if value is None:
        return "?"
    if isinstance(value, np.ndarray):
        return format_value(value[: MAX_ELEMENTS + 1].tolist(), digit_count)
    if isinstance(value, list):
        entries = [format_value(entry, digit_count) for entry in value[:MAX_ELEMENTS]]
        return f"[{', '.join(entries + ['…'] * (len(value) > MAX_ELEMENTS))}]"
    if isinstance(value, dict):
        fields = (f"{name}: {format_value(entry, digit_count)}" for name, entry in value.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(value, float):
        return str(float(f"{value:.{digit_count}g}"))
    return "{…}" if isinstance(value, bytes) else str(value)


def draw_source(
    steps: Steps, step: Step | None, lines: range, faulty_lines: Collection[int], regions: Regions
) -> Picture:
    """Draw `lines` of the file that holds `step`, at a height that does not depend on the step."""
    log, file = steps.log, step.file if step else ""
    source = get_source(steps, file)
    counts: dict[int, int] = {}
    for site, count in enumerate(np.bincount(steps.sites).tolist()):
        if count and (statement := log.table.sites[site].statement) and statement.file == file:
            counts[statement.line] = max(count, counts.get(statement.line, 0))
    marks = dict.fromkeys(() if file else faulty_lines, "bad")
    for line in lines:
        if count := counts.get(line, 0):
            times = "once" if count == 1 else f"{count:,} times"
            tooltip = f"Line {line}: work-item {steps.item} runs it {times}. Click to go there."
            regions[get_line_key(line)] = make_region(tooltip, line=line)
        else:
            tooltip = f"Line {line}: work-item {steps.item} runs no statement that starts here."
            regions[get_line_key(line)] = make_region(tooltip)
    if step:
        marks[step.line] = f"{marks.get(step.line, '')} mark".strip()

    title = f"{step.function}()" if step else log.launch.kernel
    header = [text(truncate_text(title, "title", 230), "title")]
    header += [text(truncate_text(f"in {file}", "note", 160), "note")] * bool(file)
    line_count = source.rstrip().count("\n") + 1
    for key, label, is_shown, top_line in (
        ("up", "▲ earlier", lines.start > 1, max(lines.start - MAX_LINES + 2, 1)),
        ("down", "▼ later", lines.stop <= line_count, lines.stop - 2),
    ):
        if is_shown:
            regions[key] = make_region(f"Show {label[2:]} lines.", top_line=top_line)
            header.append(text(label, "note").with_region(key))
    listing = charts.listing(source, marks, lines, SOURCE_WIDTH, max_rows=3)
    frame = Picture(SOURCE_WIDTH, SOURCE_LINE_HEIGHT * len(lines))
    return column(row(*header, gap=12), overlay_pictures(frame, listing), gap=2)


def get_source(steps: Steps, file: str) -> str:
    return steps.log.table.headers.get(file, "") if file else steps.log.launch.source


def draw_variables(step: Step, selected: str | None, page: int, regions: Regions) -> Picture:
    """Draw the variables, newest first. A pointer parameter that has not moved is left out."""
    changed, scope = step.changed, step.scope
    values = {n: v for n, v in reversed(step.variables.items()) if _is_informative(n, v)}
    names = list(values)
    pages = [names[start : start + MAX_LINES] for start in range(0, len(names), MAX_LINES)] or [[]]
    shown = pages[page % len(pages)]
    if not page and (hidden := [name for name in changed if name in names[MAX_LINES:]]):
        shown = (shown[: -len(hidden)] + hidden)[:MAX_LINES]
    name_width = min(max(map(measure_text, shown), default=0), MAX_NAME_WIDTH) + 10
    lines = []
    for name in shown:
        tooltip = f"{name}: click to see it in every work-item of the group."
        regions[f"name {name}"] = make_region(tooltip, variable=name)
        writes = step.get_writes(step.get_storage(scope[name]))
        tooltip = f"{name} = {format_value(values[name], 17)}"
        click = {"follow": int(writes[-1])} if len(writes) else {}
        tooltip += "\nClick to go to the statement that set it." if click else ": it is not set."
        regions[f"value {name}"] = make_region(tooltip, **click)
        label = _draw_entry(name, name_width - 8, "accent" if name == selected else "")
        value = _draw_entry(format_value(values[name]), VARIABLES_WIDTH - name_width, "")
        mark = make_rect(-2, 1, VARIABLES_WIDTH, SOURCE_LINE_HEIGHT, "selected")
        lines.append(
            overlay_pictures(
                Picture(body=mark * (name in changed)),
                label.with_region(f"name {name}"),
                value.with_region(f"value {name}").translate(name_width, 0),
            )
        )
    header = [text(f"After line {step.line}", "title")]
    if len(pages) > 1:
        regions["variables"] = make_region("Show the other variables.", variable_page=page + 1)
        header.append(
            text(f"▼ {page % len(pages) + 1} of {len(pages)}", "note").with_region("variables")
        )
    return column(row(*header, gap=12), column(*lines, gap=0), gap=2)


def join_panes(source: Picture, variables: Picture) -> Picture:
    height = max(source.height, variables.height)
    rule = Picture(body=make_path(f"M{SOURCE_WIDTH + 4} 0v{height:.0f}", "frame"))
    return overlay_pictures(source, rule, variables.translate(SOURCE_WIDTH + 14, 0))


def draw_values(values: Sequence[Value], regions: Regions) -> Picture:
    """Draw each value that a step stores or tests, with the values that it comes from."""
    lines = []
    for value in values[:MAX_STORES]:
        sources = [s for s in value.get_sources() if _is_informative(s.value.name, s.value.value)]
        sources = [source for source in sources if source.is_index or not value.is_load]
        is_condition = value.site.kind == SiteKind.CONDITION
        label = f"condition is {bool(value.value)}".lower() if is_condition else _format_pair(value)
        fill = colours.READ_FILL if value.is_load else colours.WRITE_FILL
        parts = [_draw_cell(Cell(label, fill, "bad" if value.value is None else ""))]
        for title, is_index in (("from", False), ("at an index from", True)):
            operands = [source.value for source in sources if source.is_index == is_index]
            if not is_index:  # the index of a load is what a learner most often has to follow
                loads = (operand for operand in operands if operand.is_load)
                sources += [
                    source
                    for load in loads
                    for source in load.get_sources()
                    if source.is_index and _is_informative(source.value.name, source.value.value)
                ]
            operands = list(dict.fromkeys(operands))
            parts += [text(title, "note").translate(0, 1)] * bool(operands)
            parts += [_draw_operand(operand, regions) for operand in operands[:MAX_OPERANDS]]
            parts += [text("…", "note")] * (len(operands) > MAX_OPERANDS)
        lines.append(row(*parts, gap=4))
    if len(values) > MAX_STORES:
        lines.append(text(f"and {len(values) - MAX_STORES:,} more", "note"))
    return overlay_pictures(Picture(0, grids.CELL_SIZE), column(*lines, gap=2))


def draw_variable_table(
    step: Step, name: str, peers: Mapping[int, Step | None], regions: Regions
) -> Picture:
    """Draw `name` in each of `peers`: the work-items of the group, each at its matching step."""
    launch, number = step.log.launch, step.scope[name]
    cells: dict[int, Cell] = {}
    fills: dict[str, str] = {}
    for item, peer in peers.items():
        key = f"item{item}"
        if peer is None:
            tooltip = f"{launch.format_item(item)} does not run this step. Click to follow it."
            cells[item] = Cell("", "", "empty", key)
        else:
            value = peer.read_variable(number)
            exact = format_value(value, 17)
            tooltip = f"{launch.format_item(item)}: {name} = {exact}. Click to follow it."
            label = truncate_text(format_value(value, 4), "", MAX_CELL_WIDTH)
            fills.setdefault(exact, colours.get_palette_fill(len(fills)))
            cells[item] = Cell(label, fills[exact], "mark" if item == step.item else "", key)
        regions[key] = make_region(tooltip[0].upper() + tooltip[1:], item=item)
    if not 1 < len(fills) <= len(colours.HUES) or len(fills) == len(cells):
        cells = {item: cell._replace(fill="") for item, cell in cells.items()}

    items = list(cells)
    width = grids.get_cell_width([*cells.values(), Cell(str(items[-1]))])
    column_count = max(n for n in (1, 2, 4, 8, 16, 32) if n * width <= MAX_WIDTH)
    if 4 <= launch.local_size[0] < min(column_count, len(items)):
        column_count = column_count // launch.local_size[0] * launch.local_size[0]
    window = grids.get_window(len(items), 2 * column_count, items.index(step.item))
    rows = []
    for start in window[::column_count]:
        shown = items[start : min(start + column_count, window.stop)]
        ticks = (grids.draw_tick(str(item)).translate(width * i, 0) for i, item in enumerate(shown))
        grid = grids.draw_grid([cells[item] for item in shown], column_count, width)
        rows.append(column(overlay_pictures(*ticks), grid, gap=-1))
    note = f"at this step, in each work-item of group {launch.group_of(step.item)}"
    if len(window) < launch.group_size:
        first = int(launch.get_local_id(items[window.start]))
        note += (
            f": {format_range(range(first, first + len(window)), launch.group_size, 'local ids')}"
        )
    note += "; an empty cell does not run it" * (None in peers.values())
    title = text(truncate_text(name, "title", MAX_NAME_WIDTH), "title")
    return column(row(title, text(note, "note", MAX_WIDTH - 120), gap=8), *rows, gap=0)


def _is_informative(name: str, value: VariableValue) -> bool:
    return not (isinstance(value, Pointer) and value == (name, 0))


def _format_pair(value: Value) -> str:
    if value.value is None:
        return f"{value.name} is out of bounds"
    return f"{value.name} = {format_value(value.value)}"


def _draw_operand(value: Value, regions: Regions) -> Picture:
    key = f"operand {value.row}"
    action = "where it was written" if value.is_load else f"line {value.line}, which set it"
    tooltip = f"{value.name} = {format_value(value.value, 17)}\nClick to go to {action}."
    regions[key] = make_region(tooltip, [value.name] * value.is_load, follow=value.row)
    fill = colours.READ_FILL if value.is_load else ""
    return _draw_cell(Cell(_format_pair(value), fill, "bad" if value.value is None else "", key))


def _draw_cell(cell: Cell) -> Picture:
    return grids.draw_grid([cell._replace(label=truncate_text(cell.label, "", MAX_WIDTH / 2))])


def _draw_entry(label: str, width: float, style: str) -> Picture:
    body = make_text(0, 12, truncate_text(label, "", width), style)
    return Picture(width, SOURCE_LINE_HEIGHT, body)
