"""A network's nodes as the vertices of a diagram, and the table of its passes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cltutor.core.descriptor import Desc, LayoutKind
from cltutor.core.plan import Plan
from cltutor.display import charts, colours, memory_diagram
from cltutor.display.formatting import format_pitches
from cltutor.display.graph_diagram import CHANGE_FILL, GraphDiagram, Vertex
from cltutor.display.network_formatting import format_bytes, shorten_name
from cltutor.display.picture import Picture, add_title, column, row, text
from cltutor.display.regions import Regions, make_region
from cltutor.display.svg import make_group, make_path, make_rect, make_text
from cltutor.graph.compiler import NetworkPlan
from cltutor.graph.graph import Graph, Node
from cltutor.graph.model import Model, Problem
from cltutor.tracer.analysis.findings import format_count

FILLS = {
    "products": colours.make_tint(colours.SKY),
    "element-wise": colours.make_tint(colours.GREEN, 0.45),
    "reductions": colours.make_tint(colours.PINK),
    "copies": colours.make_tint(colours.YELLOW),
}
CATEGORIES = {
    **dict.fromkeys(("convolution", "gemm", "attention", "lstm"), "products"),
    **dict.fromkeys(("pooling", "reduce", "softmax", "layer_norm"), "reductions"),
    **dict.fromkeys(("eltwise", "lstm_elt", "index_check"), "element-wise"),
}
ERROR_FILL = "#c62828"
MAX_LABELLED_FUNCTIONS = 3
MAX_LISTED_KERNELS = 12
PASS_TABLE_WIDTH, PASS_ROW_HEIGHT = 318, 16


def format_node_label(node: Node) -> str:
    """Name the operator, and each element-wise function that is fused into it."""
    functions = [op.function for op in getattr(node.operator, "fused_ops", ())]
    name = node.operator.stage.name
    parts = functions if name == "eltwise" and functions else [name, *functions]
    if len(parts) > MAX_LABELLED_FUNCTIONS:
        return f"{parts[0]}+{len(parts) - 1} ops"
    return "+".join(parts).replace("convolution+", "conv+")


def format_desc(desc: Desc) -> str:
    padding = "".join(
        f", {axis} padded {pair}"
        for axis, pair in zip(desc.axes, desc.padding, strict=True)
        if any(pair)
    )
    return f"{desc.dtype} {desc.shape} in {desc.layout}{padding}"


def _format_caption(desc: Desc) -> str:
    layout = {LayoutKind.BFYX: "", LayoutKind.BLOCKED: ""}.get(desc.layout_kind, f" {desc.layout}")
    shape = "×".join(map(str, desc.shape)) or "scalar"
    return shape + layout + " padded" * any(map(any, desc.padding))


def make_graph_diagram(graph: Graph) -> GraphDiagram:
    def make_vertex(node: Node) -> Vertex:
        desc, label = graph.descs[node.output], format_node_label(node)
        category = CATEGORIES.get(node.operator.stage.name, "copies")
        tooltip = f"{node.name}: {label}{', a view with no launch' * bool(node.view)}"
        tooltip += f"\n{desc.dtype} {desc.shape}  ·  {format_pitches(desc)}"
        tensors = [*filter(None, node.inputs)], node.outputs
        fill, style = ("", "empty") if node.view else (FILLS[category], "")
        caption = _format_caption(desc)
        return Vertex(node.name, label, caption, tooltip, *tensors, fill, style, desc.blocked)

    captions = {
        n: _format_caption(graph.descs[n]) for n in (*graph.inputs, *graph.outputs.values())
    }
    vertices = map(make_vertex, graph.nodes)
    return _add_terminals(vertices, graph.inputs, graph.outputs, captions)


def make_model_diagram(model: Model, problems: Sequence[Problem]) -> GraphDiagram:
    """Return the nodes of the file itself, for a model that cannot be imported."""
    causes = {problem.node: problem.cause for problem in problems}
    vertices = []
    for node in model.list_nodes():
        if node.op_type != "Constant" or node.name in causes:
            appearance = (ERROR_FILL, "bad") if node.name in causes else ("", "")
            tooltip = f"{node.name}: {node.op_type}\n{causes.get(node.name, '')}".strip()
            texts = node.op_type, "", tooltip
            tensors = [*filter(None, node.inputs)], [*filter(None, node.outputs)]
            vertices.append(Vertex(node.name, *texts, *tensors, *appearance))
    return _add_terminals(vertices, model.inputs, {name: name for name in model.outputs}, {})


def _add_terminals(
    vertices: Iterable[Vertex],
    inputs: Iterable[str],
    outputs: Mapping[str, str],
    captions: Mapping[str, str],
) -> GraphDiagram:
    """Put each input directly before its first reader, and the outputs at the end."""

    def make_input(name: str) -> Vertex:
        caption = f"input {captions.get(name, '')}".strip()
        return Vertex(None, name, caption, f"{name}: {caption}", (), (name,))

    unread, ordered = dict.fromkeys(inputs), []
    for vertex in vertices:
        for name in vertex.inputs:
            if name in unread:
                del unread[name]
                ordered.append(make_input(name))
        ordered.append(vertex)
    ordered += map(make_input, unread)
    for name, tensor in outputs.items():
        caption = f"output {captions.get(tensor, '')}".strip()
        ordered.append(Vertex(None, name, caption, f"{name}: {caption}", (tensor,), ()))
    return GraphDiagram(ordered)


def draw_legend() -> Picture:
    samples = {name: make_rect(0, 3, 12, 12, fill=fill) for name, fill in FILLS.items()}
    samples["view: no launch"] = make_group(make_rect(0, 3, 12, 12), "empty")
    samples["blocked layout"] = make_path("M6 2v14", "curve")
    samples["changed by this pass"] = make_rect(4, 2, 5, 14, fill=CHANGE_FILL)
    entries = (row(Picture(12, 17, s), text(name, "note"), gap=4) for name, s in samples.items())
    return row(*entries, gap=14)


def get_pass_plan(plan: NetworkPlan, pass_index: int) -> Plan:
    """Return what would run after `pass_index` passes."""
    return (
        plan if pass_index == len(plan.passes) else (plan.imported, *plan.passes)[pass_index].plan
    )


def draw_pass_table(plan: NetworkPlan, selected_index: int | None, regions: Regions) -> Picture:
    """Draw the launches and the activation bytes after each pass."""

    def draw_cells(*cells: str, style: str = "") -> str:
        name, launches, byte_count = cells
        texts = (
            (0, name),
            (228 - 6.6 * len(launches), launches),
            (314 - 6.6 * len(byte_count), byte_count),
        )
        return "".join(make_text(x + 2, 12, cell, style) for x, cell in texts)

    header = "".join(
        make_text(x, 12, title, "tick")
        for x, title in ((2, "after"), (182, "launches"), (250, "activations"))
    )
    lines = [
        Picture(PASS_TABLE_WIDTH, 18, header + make_path(f"M0 16h{PASS_TABLE_WIDTH}", "frame"))
    ]
    for index, record in enumerate((plan.imported, *plan.passes)):
        current = get_pass_plan(plan, index)
        body = make_rect(0, 0, PASS_TABLE_WIDTH, PASS_ROW_HEIGHT, "selected") * (
            index == selected_index
        )
        body += draw_cells(
            record.name, f"{len(current.launches):,}", format_bytes(current.activation_bytes)
        )
        lines.append(Picture(PASS_TABLE_WIDTH, PASS_ROW_HEIGHT, body).with_region(f"pass{index}"))
        tooltip = f"{record.name}: {format_pass_effect(plan, index)}"
        regions[f"pass{index}"] = make_region(tooltip, pass_index=index)
    return column(*lines, gap=0)


def format_pass_effect(plan: NetworkPlan, pass_index: int) -> str:
    if not pass_index:
        return f"{format_count(len(plan.imported.graph.nodes), 'node')}, before any pass."
    if not (change_count := len(plan.passes[pass_index - 1].changes)):
        return "No changes."
    before, after = get_pass_plan(plan, pass_index - 1), get_pass_plan(plan, pass_index)
    effects = []
    if saved := len(before.launches) - len(after.launches):
        effects.append(f"{'saves' if saved > 0 else 'adds'} {format_launch_count(abs(saved))}")
    if saved := before.activation_bytes - after.activation_bytes:
        effects.append(f"{'saves' if saved > 0 else 'adds'} {format_bytes(abs(saved))}")
    effect = ", ".join(effects) or "same launches and bytes"
    return f"{format_count(change_count, 'change')}; {effect}."


def format_launch_count(count: int) -> str:
    return f"{count:,} launch{'es' * (count != 1)}"


def draw_network_plan(plan: NetworkPlan) -> Picture:
    """Summarize a plan in a picture whose size does not depend on the number of launches."""
    counts: dict[str, int] = defaultdict(int)
    for launch in plan.launches:
        counts[launch.kernel] += 1
    ranked = sorted(counts.items(), key=lambda entry: -entry[1])
    rows: list[Sequence[object]] = [["kernel", "launches"]]
    rows += [(shorten_name(name, "code", 330), n) for name, n in ranked[:MAX_LISTED_KERNELS]]
    if omitted := ranked[MAX_LISTED_KERNELS:]:
        rows.append([text(format_count(len(omitted), "other"), "note"), sum(n for _, n in omitted)])
    nodes = format_count(len(plan.graph.nodes), "node")
    note = f"{format_launch_count(len(plan.launches))} for {nodes}"
    return column(
        add_title("Network plan", note, row(draw_pass_table(plan, None, {}), charts.table(rows))),
        memory_diagram.draw_memory_plan(plan, None, {}, height=120),
        text("ct.widgets.Network(network, inputs) opens each node.", "note"),
    )
