"""The working copy of a graph that a pass edits."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cltutor.core.descriptor import Desc, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError
from cltutor.core.operator import Operator
from cltutor.graph.graph import Graph, Node, make_unique_name


@dataclass(frozen=True)
class Change:
    node: str
    reason: str


class GraphEditor:
    """A node is identified by its first output, and is removed when it loses its last reader."""

    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph, self.device = graph, device
        self.descs, self.constants = dict(graph.descs), dict(graph.constants)
        self.outputs, self.reuses_memory = dict(graph.outputs), graph.reuses_memory
        self.changes: list[Change] = []
        self.producers: dict[str, Node] = {}
        self._readers: dict[str | None, dict[str, None]] = defaultdict(dict)  # ordered sets
        self._results = set(graph.outputs.values())
        self._name_counts = dict.fromkeys([*graph.descs, *(n.name for n in graph.nodes)], 1)
        for node in graph.nodes:
            self._link_node(node)

    def iterate_nodes(self) -> Iterator[Node]:
        """Yield the current form of each original node that still exists, in order."""
        return (self.producers[n.output] for n in self.graph.nodes if n.output in self.producers)

    def list_readers(self, tensor: str) -> list[Node]:
        return [self.producers[name] for name in self._readers[tensor]]

    def is_result(self, tensor: str) -> bool:
        return tensor in self._results

    def is_used(self, node: Node) -> bool:
        return any(self._readers[name] or self.is_result(name) for name in node.outputs)

    def get_exclusive_producer(self, tensor: str | None) -> Node | None:
        """Return the producer of `tensor`, if a single node reads it and a pass may alter it."""
        producer = self.producers.get(tensor or "")
        if not producer or producer.replacement or producer.view or self.is_result(producer.output):
            return None
        return producer if len(self._readers[tensor]) == 1 else None

    def record_change(self, node: Node, reason: str) -> None:
        self.changes.append(Change(node.name, reason))

    def set_node(self, node: Node) -> None:
        """Make `node` the producer of its outputs."""
        previous = self.producers.get(node.output)
        self.descs |= node.infer_descs(self.descs)
        self._link_node(node)
        if previous:
            self._unlink_inputs(previous, keep=node.inputs)

    def add_node(self, name: str, operator: Operator, *inputs: str | None) -> str:
        """Add a node, and return its first output. It runs before its first reader."""
        name = make_unique_name(name, self._name_counts)
        others = (
            make_unique_name(f"{name}/{n}", self._name_counts) for n in operator.output_names[1:]
        )
        self.set_node(Node(name, operator, inputs, (name, *others)))
        return name

    def add_constant(self, name: str, array: np.ndarray) -> str:
        name = make_unique_name(name, self._name_counts)
        self.constants[name], self.descs[name] = array, describe(array.shape, array.dtype)
        return name

    def replace_input(self, node: Node, old: str, new: str) -> Node:
        node = replace(node, inputs=tuple(new if name == old else name for name in node.inputs))
        self.set_node(node)
        return node

    def redirect_readers(self, old: str, new: str) -> None:
        """Make the nodes that read the tensor `old` read `new`, which has equal values."""
        for reader in self.list_readers(old):
            self.replace_input(reader, old, new)

    def remove_node(self, node: Node) -> None:
        """Remove `node`, and every node that only it needed."""
        for name in node.outputs:
            del self.producers[name]
        self._unlink_inputs(node)

    def finish(self) -> Graph:
        """Return the edited graph, with each node after the nodes that it reads."""
        ordered: dict[str, Node] = {}
        results = [self.producers[name] for name in self.outputs.values() if name in self.producers]
        pending = [*self.iterate_nodes(), *results][::-1]
        expanded: set[str] = set()
        while pending:
            sources = (self.producers.get(name or "") for name in pending[-1].inputs)
            if missing := [node for node in sources if node and node.output not in ordered]:
                if pending[-1].output in expanded:
                    raise ArgumentError(f"the node {pending[-1].name!r} depends on its own output")
                expanded.add(pending[-1].output)
                pending += missing[::-1]
            else:
                ordered.setdefault(pending[-1].output, pending.pop())
        used = {name for node in ordered.values() for name in (*node.inputs, *node.outputs)}
        used |= {*self.outputs.values(), *self.graph.inputs}
        if undefined := used.difference(self.producers, self.constants, self.graph.inputs, [None]):
            name = min(map(str, undefined))
            raise ArgumentError(f"the tensor {name!r} is still needed, but no node computes it")
        descs: dict[str, Desc] = {name: d for name, d in self.descs.items() if name in used}
        return replace(
            self.graph,
            nodes=tuple(ordered.values()),
            descs=descs,
            outputs=self.outputs,
            constants={name: array for name, array in self.constants.items() if name in used},
            reuses_memory=self.reuses_memory,
        )

    def _link_node(self, node: Node) -> None:
        self.producers |= dict.fromkeys(node.outputs, node)
        for name in node.inputs:
            self._readers[name][node.output] = None

    def _unlink_inputs(self, node: Node, keep: tuple[str | None, ...] = ()) -> None:
        pending = [(node, name) for name in set(node.inputs).difference(keep)]
        while pending:
            reader, name = pending.pop()
            self._readers[name].pop(reader.output, None)
            if (source := self.producers.get(name or "")) and not self.is_used(source):
                for output in source.outputs:
                    del self.producers[output]
                pending += [(source, name) for name in set(source.inputs)]


type Pass = Callable[[GraphEditor], object]  # it edits the graph; its return value is ignored
