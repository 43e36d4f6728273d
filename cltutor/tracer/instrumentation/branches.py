"""Take branches and loops apart, and check that a work-item runs the branch that it has chosen.

PoCL sends a whole group down one work-item's branch if that can lead to a real barrier.
"""

from collections.abc import Iterator

from clang.cindex import CursorKind as Kind

from cltutor.tracer.frontend.syntax import Node
from cltutor.tracer.instrumentation.edits import HOLE
from cltutor.tracer.instrumentation.output import Output, escape_names, format_line, format_type

LOOPS = (Kind.FOR_STMT, Kind.WHILE_STMT, Kind.DO_STMT)
CASE_LABELS = (Kind.CASE_STMT, Kind.DEFAULT_STMT)


def add_branch_checks(output: Output, node: Node, barrier_id: str) -> None:
    """`node` is an `if`, loop, `switch`, `?:`, `&&` or `||`. `barrier_id` is the next barrier."""

    def format_call(function: str, case_number: object = 0, *arguments: str) -> str:
        branch = f"{barrier_id} + (({case_number}) << TRACER_CASE_SHIFT)"
        return f"tracer_{function}_branch({', '.join(['tracer_', branch, line, *arguments])})"

    def prefix_statement(statement: Node, call: str) -> None:
        output.wrap(statement, f"if ({call}, 0) {{}} else {HOLE}")

    if not (condition := get_condition(node)):
        return
    line = format_line(node)
    if node.kind == Kind.SWITCH_STMT:
        value, matches, default_number = output.make_name(), "", 0
        for number, label in enumerate(_find_case_labels(node), start=1):
            if bounds := [escape_names(bound.text) for bound in label.children[:-1]]:
                matches += f"{value} >= ({bounds[0]}) && {value} <= ({bounds[-1]}) ? {number} : "
            else:
                default_number = number
            prefix_statement(label, format_call("choose", number, "1"))  # for a fall-through
            prefix_statement(label.children[-1], format_call("enter", number))
        matches += str(default_number)
        choice = format_call("choose", matches, f"({matches})")
        declaration = f"volatile {format_type(f'+({condition.text})')} {value} = ({HOLE});"
        output.wrap(condition, f"({{ {declaration} {choice}; {value}; }})")
        return
    negation = "!" * (node.kind == Kind.BINARY_OPERATOR and node.operator == "||")
    output.wrap(condition, negation + format_call("choose", 0, f"{negation}!!({HOLE})"))
    if node.kind.is_expression():
        output.wrap(node.children[1], f"({format_call('enter')}, {HOLE})")
    else:
        prefix_statement(get_substatements(node)[0], format_call("enter"))
    if node.kind == Kind.DO_STMT:
        prefix_statement(node, format_call("choose", 0, "1"))


def _find_case_labels(node: Node) -> Iterator[Node]:
    for statement in get_substatements(node):
        if statement.kind in CASE_LABELS:
            yield statement
        if statement.kind != Kind.SWITCH_STMT:
            yield from _find_case_labels(statement)


def get_condition(node: Node) -> Node | None:
    """Return the expression that controls the branch or loop `node`. `for (;;)` has none."""
    if node.kind == Kind.FOR_STMT:
        return get_for_clauses(node).get(1)
    return node.children[-1 if node.kind == Kind.DO_STMT else 0]


def get_for_clauses(node: Node) -> dict[int, Node]:
    """Return the clauses that a `for` statement has, by their index from 0 to 2."""
    clauses, index, end = {}, 0, node.start
    for clause in node.children[:-1]:
        index += node.tree.get_text(end, clause.start).count(";")
        clauses[index] = clause
        index, end = index + (clause.kind == Kind.DECL_STMT), clause.end
    return clauses


def get_substatements(node: Node) -> list[Node]:
    if node.kind == Kind.COMPOUND_STMT:
        return node.children
    if node.kind == Kind.IF_STMT:
        return node.children[1:]
    if node.kind == Kind.DO_STMT:
        return node.children[:1]
    labels = (*CASE_LABELS, Kind.LABEL_STMT, Kind.UNEXPOSED_STMT)
    return node.children[-1:] if node.kind in (*LOOPS, Kind.SWITCH_STMT, *labels) else []
