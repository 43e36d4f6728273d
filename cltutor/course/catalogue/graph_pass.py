"""Lesson 18: the learner writes common-subexpression elimination, for the real GraphEditor."""

from collections.abc import Hashable

from cltutor.core.descriptor import describe
from cltutor.core.operator import Operator
from cltutor.grading.python_exercises import JudgedFunction, describe_exception
from cltutor.grading.registry import exercises
from cltutor.grading.verdicts import Status, Verdict
from cltutor.graph.editor import GraphEditor, Pass
from cltutor.graph.graph import Graph
from cltutor.graph.replacement import get_node_kind
from cltutor.opencl import drivers
from cltutor.ops.eltwise import TENSOR, Eltwise
from cltutor.ops.lstm_elt import PLAIN_OPTIONS, PLAIN_ORDER, LSTMElement

TASK = "Where nodes have equal operators and equal inputs, keep only the first."

HEADER = f'''\
def merge_duplicates(editor):
    """{TASK}"""
'''

SOLUTION = """\
    first_nodes = {}
    for node in editor.iterate_nodes():
        first = first_nodes.setdefault((node.operator, node.inputs), node)
        if first is not node:
            for old, new in zip(node.outputs, first.outputs):
                editor.redirect_readers(old, new)
            editor.record_change(node, f"removed, because {first.name} computes the same")
"""

INPUT_SHAPES = {"x": (2, 4), "z": (2, 4), "cell": (2, 1)}
OPERATORS: dict[str, Operator] = {
    **{name: Eltwise.of(name) for name in ("exp", "tanh", "add", "sub", "mul")},
    "double": Eltwise.of("mul", TENSOR, 2),
    "triple": Eltwise.of("mul", TENSOR, 3),
    "lstm_elt": LSTMElement(PLAIN_ORDER, PLAIN_OPTIONS, 0),
}
# Each graph is nodes of the form "output operator inputs...", with the likely cause of a failure.
GRAPHS = {
    "a exp x; b exp x; y add a b": "",
    "a exp x; b tanh x; y add a b": "Nodes with the same inputs may have different operators.",
    "a exp x; b exp z; y add a b": "Nodes with the same operator may have different inputs.",
    "a sub x z; b sub z x; y mul a b": "The order of the inputs matters.",
    "a double x; b triple x; y add a b": "Compare whole operators, with their constants.",
    "a exp x; b tanh a; c exp x; d tanh c; y add b d": (
        "One merge can make two later nodes equal. `editor.iterate_nodes()` yields each node with "
        "its inputs as they are by then, so merge inside that loop."
    ),
    "a exp x; b tanh z; c mul a b; d exp x; e sub d c; f exp x; g mul f b; y add e g": (
        "A duplicate may come long after the first node, and there may be several."
    ),
    "a lstm_elt x cell; b lstm_elt x cell; c sub a a/new_cell; d mul b b/new_cell; y add c d": (
        "A node may have several outputs. Redirect the readers of each of `node.outputs`."
    ),
}
REMOVAL_ADVICE = (
    "The editor removes a node when it loses its last reader, so do not remove it yourself."
)
REDIRECTION_ADVICE = (
    "The duplicate still has a reader. `redirect_readers` takes the names of two tensors, not "
    "nodes or tuples: one output of the duplicate, then the same output of the first node."
)


def build_graph(text: str) -> Graph:
    descs = {name: describe(shape, "float32") for name, shape in INPUT_SHAPES.items()}
    editor = GraphEditor(Graph((), descs, tuple(descs), {}, {}), drivers.current_device())
    for name, operator, *inputs in map(str.split, text.split(";")):
        editor.add_node(name, OPERATORS[operator], *inputs)
    editor.outputs["y"] = "y"
    return editor.finish()


def format_graph(graph: Graph) -> str:
    labels = {operator: name for name, operator in OPERATORS.items()}
    return "\n".join(
        f"    {', '.join(node.outputs)} = {labels.get(node.operator) or get_node_kind(node)}"
        f"({', '.join(map(str, node.inputs))})"
        for node in graph.nodes
    )


def expand_expressions(graph: Graph) -> dict[str | None, Hashable]:
    """Return each tensor as a nested expression of the graph's inputs."""
    expressions: dict[str | None, Hashable] = {name: name for name in graph.inputs}
    for node in graph.nodes:
        operands = tuple(map(expressions.get, node.inputs))
        expressions |= {n: (node.operator, operands, i) for i, n in enumerate(node.outputs)}
    return expressions


def judge_pass(run_pass: Pass) -> Verdict:
    for text, cause in GRAPHS.items():
        graph = build_graph(text)
        editor, listing = GraphEditor(graph, drivers.current_device()), format_graph(graph)
        try:
            run_pass(editor)
            edited = editor.finish()
        except Exception as error:
            quoted = f"{listing}\n{describe_exception(error)}"
            advice = REMOVAL_ADVICE if isinstance(error, KeyError) else ""
            return Verdict(Status.FAILED, "It raised an error on this graph.", advice, quoted)
        quoted = f"before:\n{listing}\nafter:\n{format_graph(edited)}"
        expressions = expand_expressions(edited)
        if expressions.get(edited.outputs.get("y")) != expand_expressions(graph)["y"]:
            return Verdict(Status.FAILED, "It changed what `y` computes.", cause, quoted)
        first_names: dict[Hashable, str] = {}
        for node in edited.nodes:
            if (first := first_names.setdefault(expressions[node.output], node.name)) != node.name:
                message = f"`{node.name}` still computes the same as `{first}`."
                return Verdict(Status.FAILED, message, cause or REDIRECTION_ADVICE, quoted)
    return Verdict(Status.PASSED, f"All {len(GRAPHS)} graphs keep their result, with no duplicate.")


exercises.add(
    JudgedFunction(
        name="merge_duplicates",
        lesson=18,
        idea="A pass changes a graph, but not its results",
        task=TASK,
        hints=(
            "`(node.operator, node.inputs)` can be a key of a dict. Store a node if it is new.",
            "Otherwise, the readers of this node's outputs should read those of the stored node.",
            "Call `editor.redirect_readers(old, new)` for each pair of outputs; `zip` pairs them.",
        ),
        starter=HEADER + "    # Your lines: loop over editor.iterate_nodes().\n",
        solution=HEADER + SOLUTION,
        judge=judge_pass,
    )
)
