"""OnnxModel: builds the Graph of an ONNX model for given inputs, or lists what prevents that."""

import difflib
from collections.abc import Collection, Mapping, Sequence

from cltutor.core.errors import ArgumentError
from cltutor.graph.graph import Graph, Node, Origin, make_unique_name
from cltutor.graph.model import InputSpec, Problem, UnsupportedModelError
from cltutor.importers import onnx_ops  # noqa: F401 (registers the converters)
from cltutor.importers.onnx_builder import GraphBuilder, find_unsupported_cause
from cltutor.importers.onnx_file import ModelSource, OnnxNode, read_onnx
from cltutor.importers.onnx_values import Value
from cltutor.runtime.tensors import Operand


class OnnxModel:
    """Implements the Model protocol."""

    def __init__(self, source: ModelSource) -> None:
        self._graph = read_onnx(source)
        self.inputs: Mapping[str, InputSpec] = self._graph.inputs
        self.outputs: Sequence[str] = self._graph.outputs

    def list_nodes(self) -> Sequence[OnnxNode]:
        return list(self._graph.walk_nodes())

    def build_graph(
        self, inputs: Mapping[str, Operand], outputs: Sequence[str]
    ) -> tuple[Graph, Collection[str]]:
        builder = GraphBuilder(inputs)
        builder.convert_graph(self._graph, dict(builder.inputs))
        for name in outputs:
            if name not in builder.values:
                similar = difflib.get_close_matches(name, builder.values, cutoff=0.3)
                raise ArgumentError(
                    f"the model computes no tensor {name!r} for these inputs; "
                    f"the closest names are {similar}"
                )
        results = {name: builder.values[name] for name in outputs}
        if not all(value.is_known for value in results.values()):
            raise _make_error(self._list_problems(builder, list(results.values())))
        return _assemble_graph(builder, results), builder.steering_inputs

    def _list_problems(self, builder: GraphBuilder, pending: list[Value]) -> list[Problem]:
        """Return the problems of the nodes on which the unknown values in `pending` depend."""
        blocked: set[OnnxNode] = set()
        while pending:
            value = pending.pop()
            if not value.is_known and value.node and value.node not in blocked:
                blocked.add(value.node)
                pending += filter(None, value.operands)
        causes = dict(builder.causes)
        for node in [node for node in blocked if node.op_type == "If"]:  # its branches are unread
            for inner in (n for graph in node.list_subgraphs() for n in graph.walk_nodes()):
                if cause := find_unsupported_cause(inner):
                    blocked.add(inner)
                    causes[inner] = cause
        nodes = (node for node in self.list_nodes() if node in blocked and node in causes)
        return [Problem(node.name, node.op_type, causes[node]) for node in nodes]


def _make_error(problems: list[Problem]) -> UnsupportedModelError:
    nodes_by_cause: dict[tuple[str, str], list[str]] = {}
    for problem in problems:
        nodes_by_cause.setdefault((problem.op_type, problem.cause), []).append(repr(problem.node))
    lines = [f"{len(problems)} of the model's nodes cannot run:"]
    for (op_type, cause), names in nodes_by_cause.items():
        lines.append(f"  {op_type} {', '.join(names)}: {cause}")
    return UnsupportedModelError("\n".join(lines), problems)


def _assemble_graph(builder: GraphBuilder, results: Mapping[str, Value]) -> Graph:
    """Give every value and step a unique name."""
    names: dict[Value, str] = {}
    tensor_counts: dict[str, int] = {}
    node_counts: dict[str, int] = {}

    def get_name(value: Value, node_name: str = "") -> str:
        if value not in names:
            names[value] = make_unique_name(value.name or f"{node_name}/part", tensor_counts)
        return names[value]

    for value in builder.values.values():  # first, so that these keep the model's names
        get_name(value)
    # A model node's name goes to its last step, or to the one that is named after its op type.
    main_steps = {step[0]: index for index, step in enumerate(builder.steps)}
    for index, (source, operator, *_) in enumerate(builder.steps):
        if operator.stage.name == source.op_type.lower():
            main_steps[source] = index
    nodes, used = [], [*builder.inputs.values(), *results.values()]
    for index, (source, operator, inputs, outputs) in enumerate(builder.steps):
        is_main = main_steps[source] == index
        name = source.name if is_main else f"{source.name}/{operator.stage.name}"
        nodes.append(
            Node(
                make_unique_name(name, node_counts),
                operator,
                tuple(get_name(value, source.name) if value else None for value in inputs),
                tuple(get_name(value, source.name) for value in outputs),
                (Origin(source.name, source.op_type),),
            )
        )
        used += [*filter(None, inputs), *outputs]
    return Graph(
        tuple(nodes),
        descs={names[value]: value.desc for value in used},
        inputs=tuple(builder.inputs),
        outputs={name: names[value] for name, value in results.items()},
        constants={names[v]: v.evaluate() for v in used if not v.computed_desc},
        evaluators={
            names[v]: v.evaluate for v in used if v.computed_desc and v.node and v.is_static
        },
        checks={names[value]: text for value, text in builder.checks.items() if value in names},
    )
