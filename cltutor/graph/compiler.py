"""Run the passes on a graph and lower it, keeping each intermediate graph for inspection."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from cltutor.core.device import Device
from cltutor.core.plan import Plan
from cltutor.core.progress import PROGRESS_DELAY_SECONDS, make_progress_bar
from cltutor.core.selector import ForcedKernels
from cltutor.graph.constants import ConstantPool
from cltutor.graph.editor import Change, GraphEditor, Pass
from cltutor.graph.graph import Graph, Origin
from cltutor.graph.lowering import add_required_reorders, lower_graph
from cltutor.graph.passes import PASSES
from cltutor.graph.passes.constant_folding import fold_constants
from cltutor.graph.passes.patterns import recognize_patterns
from cltutor.graph.replacement import (
    Replacements,
    apply_replacements,
    check_replacements,
    get_node_kind,
)


@dataclass(frozen=True, repr=False)
class PassRecord:
    name: str
    graph: Graph  # after the pass
    changes: tuple[Change, ...]
    device: Device

    @cached_property
    def plan(self) -> Plan:
        """What would run if compilation stopped here, to compare launches and bytes."""
        return lower_graph(add_required_reorders(self.graph, self.device), self.device)

    def __repr__(self) -> str:
        return f"{self.name}: {len(self.changes)} changes, {len(self.graph.nodes)} nodes left"


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPlan(Plan):
    imported: PassRecord  # the graph before any pass
    passes: tuple[PassRecord, ...]
    graph: Graph  # the one that runs

    def __repr__(self) -> str:
        return (
            f"Plan({len(self.launches)} launches for {len(self.graph.nodes)} nodes, "
            f"{self.activation_bytes:,} bytes of activations)"
        )


def order_passes(names: Collection[str], added: Sequence[Pass]) -> list[Pass]:
    """Return the built-in passes called `names`, with `added` in the position after folding."""
    passes: list[Pass] = []
    for name, run_pass in PASSES.items():
        passes += [run_pass] * (name in names)
        passes += added if run_pass is fold_constants else ()
    return passes


def compile_graph(
    graph: Graph,
    passes: Sequence[Pass],
    replacements: Replacements,
    pool: ConstantPool,
    device: Device,
    kernel: ForcedKernels = None,
) -> NetworkPlan:
    skipped = _find_replaced_patterns(graph, passes, replacements, device)
    graph = apply_replacements(graph, replacements, skipped)
    records = [PassRecord("import", graph, (), device)]
    for run_pass in make_progress_bar(
        "compiling", passes, unit="pass", delay=PROGRESS_DELAY_SECONDS
    ):
        editor = GraphEditor(graph, device)
        run_pass(editor)
        editor.constants = pool.share_arrays(editor.constants)
        skipped = set() if run_pass is recognize_patterns else skipped
        graph = apply_replacements(editor.finish(), replacements, skipped)
        name = getattr(run_pass, "__name__", type(run_pass).__name__)
        records.append(PassRecord(name, graph, tuple(editor.changes), device))
    check_replacements(records[0].graph, graph, replacements)
    graph = add_required_reorders(graph, device)
    plan = lower_graph(graph, device, kernel)
    parts = plan.buffers, plan.launches, plan.candidates, plan.results
    return NetworkPlan(*parts, records[0], tuple(records[1:]), graph)


def _find_replaced_patterns(
    graph: Graph, passes: Sequence[Pass], replacements: Replacements, device: Device
) -> set[Origin]:
    """Return the nodes of each pattern that is replaced as a whole, such as an attention.

    They stay unmarked until the pattern is recognized, since no pattern matches a marked node.
    """
    if not replacements or recognize_patterns not in passes:
        return set()
    for run_pass in (p for p in (fold_constants, recognize_patterns) if p in passes):
        editor = GraphEditor(graph, device)
        run_pass(editor)
        graph = editor.finish()
    patterns = (n for n in graph.nodes if len(n.origins) > 1 and get_node_kind(n) in replacements)
    return {origin for node in patterns for origin in node.origins}
