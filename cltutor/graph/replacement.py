"""Mark the nodes that run a learner's kernel."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from cltutor.core.errors import ArgumentError
from cltutor.graph.graph import Graph, Node, Origin, UserKernel
from cltutor.ops.eltwise import Eltwise
from cltutor.ops.lstm.stack import LSTMStack
from cltutor.ops.lstm_elt import LSTMElement
from cltutor.ops.primitive import Primitive

# By the name of a node, an ONNX op type, an element-wise function or an operator, in that order of
# precedence.
type Replacements = Mapping[str, UserKernel]


def get_node_kind(node: Node) -> str:
    """Return the name of the node's only element-wise function, or else that of its operator."""
    if isinstance(node.operator, Eltwise) and len(node.operator.fused_ops) == 1:
        return node.operator.fused_ops[0].function
    return node.operator.stage.name


def apply_replacements(
    graph: Graph, replacements: Replacements, skipped: Collection[Origin] = ()
) -> Graph:
    """Mark each node that `replacements` names, unless one of its origins is in `skipped`."""
    if not replacements:
        return graph
    nodes = []
    for node in graph.nodes:
        target = next((name for name in _list_names(node) if name in replacements), None)
        is_skipped = node.output in graph.evaluators or any(o in skipped for o in node.origins)
        if target and not node.replacement and not is_skipped:
            node = replace(node, replacement=replacements[target])
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def check_replacements(imported: Graph, graph: Graph, replacements: Replacements) -> None:
    """Raise ArgumentError unless each kernel stands for one computation with a plain signature."""
    node_counts = Counter(origin for node in imported.nodes for origin in node.origins)
    for target, kernel in replacements.items():
        nodes = [n for n in graph.nodes if n.replacement and target in _list_names(n)]
        if not nodes:
            raise ArgumentError(
                f"{kernel.name} cannot replace {target!r}: no launch computes that for these "
                "outputs and passes; ct.explain(network, inputs).graph.nodes lists the nodes"
            )
        for node in nodes:
            is_by_kind = target in (node.operator.stage.name, get_node_kind(node))
            is_part = not is_by_kind and any(node_counts[origin] > 1 for origin in node.origins)
            if is_part or not isinstance(node.operator, Primitive | LSTMElement):
                op_type = ", ".join(origin.op_type for origin in node.origins)
                has_lstm = any(isinstance(n.operator, LSTMStack) for n in nodes)
                advice = "; replace 'lstm_elt' and 'gemm', which unrolls the LSTM" * has_lstm
                raise ArgumentError(
                    f"{kernel.name} cannot replace {node.name!r} ({op_type}), which is not a "
                    f"single operator with a plain signature{advice}"
                )
        own_nodes = (n for n in nodes if n.replacement is kernel)
        functions = {get_node_kind(n) for n in own_nodes if isinstance(n.operator, Eltwise)}
        if len(functions) > 1:
            raise ArgumentError(
                f"{target!r} covers several functions ({', '.join(sorted(functions))}); name one "
                "of them, or a node"
            )


def _list_names(node: Node) -> list[str]:
    origins = node.origins if len(node.origins) == 1 else ()
    names = (name for origin in origins for name in (origin.name, origin.op_type))
    return [node.name, *names, get_node_kind(node), node.operator.stage.name]
