"""The pass that rewrites a function's control flow: calls, barriers, loops and returns.

A barrier that only part of a group reaches is undefined behaviour. Most drivers run every work-item
up to its own barrier, which is all that tracer_arrive needs. PoCL sends the whole group down one
branch, or crashes. For it, a function with barriers is made resumable: a work-item suspends at
its barrier, the group meets at the function's only real barrier, and each resumes where it was.
A callee's barriers remain real ones, so its caller also gets the checks of branches.py.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from clang.cindex import CursorKind as Kind
from clang.cindex import TypeKind

from cltutor.tracer.frontend import syntax
from cltutor.tracer.frontend.syntax import Node
from cltutor.tracer.instrumentation import lvalues
from cltutor.tracer.instrumentation.branches import LOOPS, add_branch_checks, get_substatements
from cltutor.tracer.instrumentation.edits import HOLE
from cltutor.tracer.instrumentation.output import Output, escape_names, format_line, format_type
from cltutor.tracer.program import Barrier

JUMPS = (Kind.RETURN_STMT, Kind.GOTO_STMT, Kind.CONTINUE_STMT)
BARRIERS = ("barrier", "work_group_barrier", "wait_group_events")
SUB_GROUP_COLLECTIVES = ("sub_group_barrier", "sub_group_reduce_", "sub_group_scan_")
ID_FUNCTIONS = {"get_global_id", "get_local_id", "get_group_id"}
ID_FUNCTIONS |= {"get_global_size", "get_num_groups", "get_global_offset"}

# Given a call of the author's own function, return the barriers inside that function.
BarrierLookup = Callable[[Node], tuple[Barrier, ...]]


class ControlFlowPass:
    def __init__(
        self, output: Output, function: Node, get_barriers: BarrierLookup, is_pocl: bool
    ) -> None:
        self._output = output
        self._function = function
        self._get_barriers = get_barriers
        self._body = function.find_children(Kind.COMPOUND_STMT)[0]
        self._is_resumable = is_pocl and self._has_synchronization(self._body)
        nodes = list(lvalues.walk(self._body)) if self._is_resumable else []
        calls = (node for node in nodes if node.kind == Kind.CALL_EXPR)
        is_leaf = not any(get_barriers(call) for call in calls if not _get_builtin_name(call))
        self._checks_branches = not is_leaf or any(map(self._has_conditional_barrier, nodes))
        output.has_branch_checks |= self._checks_branches
        self._is_kernel = syntax.is_kernel(function)
        self._has_result = function.cursor.result_type.get_canonical().kind != TypeKind.VOID
        self._resume_count = 0
        self._enclosing: list[Node] = []  # the branches and loops around the current node
        self.barriers: list[Barrier] = []  # in order of id, those of callees included

    def rewrite(self) -> tuple[str, str]:
        """Rewrite the body. Return the text for its start, and the text for its end."""
        self._visit_statement(self._body)
        prologue, epilogue = "", "tracer_exit: ;" * (self._is_kernel or self._is_resumable)
        if self._is_resumable:
            if self._has_result:
                parameters = (
                    p.cursor.spelling for p in self._function.find_children(Kind.PARM_DECL)
                )
                call = f"{self._function.cursor.spelling}({', '.join(parameters)})"
                prologue = f"{format_type(call)} tracer_returned; "
            cases = (f"case {n}: goto tracer_resume_{n};" for n in range(1, self._resume_count + 1))
            prologue += "volatile unsigned tracer_resume = 0; "
            prologue += "tracer_restart: tracer_resume += 0; "  # keeps the two loops apart
            prologue += f"tracer_dispatch: switch (tracer_resume) {{ {' '.join(cases)} }} "
            epilogue += (
                " tracer_resume = 0; tracer_arrive(tracer_, 0);"
                " tracer_suspend: tracer_wait(tracer_);"
                " if (tracer_can_resume(tracer_, tracer_resume)) goto tracer_restart;"
            )
            epilogue += " return tracer_returned;" * self._has_result
        elif self._is_kernel and self.barriers:
            epilogue += " tracer_arrive(tracer_, 0);"
        return prologue, epilogue + " tracer_end(tracer_);" * self._is_kernel

    def _visit_statement(self, node: Node) -> None:
        """Rewrite a statement at which a work-item can suspend."""
        substatements = get_substatements(node)
        expressions = [c for c in lvalues.get_evaluated_children(node) if c not in substatements]
        if self._is_resumable and _get_builtin_name(node) in BARRIERS:
            self._output.wrap(node, f"do {{ {HOLE}; {self._format_suspension()}; }} while (0)")
            self._visit_call(node, wait="0")
            return
        owned = [node] if node.kind.is_expression() else expressions
        if self._is_resumable and any(map(self._has_synchronization, owned)):
            # The real barriers inside this statement are safe once the whole group is here.
            arrival = f"tracer_arrive(tracer_, tracer_barrier_base + {len(self.barriers) + 1})"
            separator = ";" if node.kind == Kind.DECL_STMT else ""
            self._output.wrap(node, f"{self._format_suspension(arrival)}{separator} {HOLE}")
        # PoCL's compiler crashes on a cycle that can be entered in the middle. So a cycle around a
        # point of resumption goes through the dispatch too.
        if self._is_resumable and node.kind in LOOPS and self._has_synchronization(node):
            jump = self._format_suspension(target="tracer_dispatch")
            self._output.wrap(substatements[0], f"{jump} {HOLE}")
        elif self._is_resumable and _jumps_back(node):
            self._output.wrap(node, f"{self._format_suspension(target='tracer_dispatch')} {HOLE}")
        self._visit(node, substatements)

    def _format_suspension(self, arrival: str = "0", target: str = "tracer_suspend") -> str:
        self._resume_count += 1
        suspension = f"if ({arrival}, tracer_resume = {self._resume_count}) goto {target};"
        return f"{suspension} else tracer_resume_{self._resume_count}:"

    def _visit(self, node: Node, substatements: list[Node] | None = None) -> None:
        if node.kind == Kind.CALL_EXPR:
            self._visit_call(node, wait="tracer_wait(tracer_)")
            return
        if self._checks_branches and self._can_decide_barrier(node):
            barrier_id = f"tracer_barrier_base + {len(self.barriers) + 1}"
            add_branch_checks(self._output, node, barrier_id)
        self._rewrite_statement(node)
        is_conditional = node.kind in (*LOOPS, Kind.IF_STMT, Kind.SWITCH_STMT)
        self._enclosing += [node] * is_conditional
        children, substatements = lvalues.get_evaluated_children(node), substatements or []
        for child in children:
            if child not in substatements:
                self._visit(child)
        for child in substatements:
            self._visit_statement(child)
        if is_conditional:
            self._enclosing.pop()

    def _rewrite_statement(self, node: Node) -> None:
        """Give each loop its iteration limit, and lead each return to the function's epilogue."""
        output, kind = self._output, node.kind
        if kind in LOOPS:
            start = f"tracer_->loop_start[{output.loop_count}] = tracer_->work"
            must_stop = f"tracer_must_stop(tracer_, {output.loop_count}, {format_line(node)})"
            output.wrap(node, f"if ({start}, 0) {{}} else {HOLE}")
            output.wrap(get_substatements(node)[0], f"if ({must_stop}) break; else {HOLE}")
            output.loop_count += 1
        elif _jumps_back(node):
            must_stop = f"tracer_must_stop(tracer_, 0, {format_line(node)})"
            output.wrap(node, f"if ({must_stop}) {{}} else {HOLE}")
        elif kind == Kind.UNEXPOSED_STMT and node.children and node.children[-1].kind in LOOPS:
            output.edits.replace(node.start, node.children[-1].start, "")  # an unrolling hint
        elif kind == Kind.RETURN_STMT and (self._is_kernel or self._is_resumable):
            assignment = "tracer_returned = (" if self._has_result and node.children else ""
            output.wrap(node, f"do {{ {assignment}{HOLE}{')' * bool(assignment)};"
                        " goto tracer_exit; } while (0)")  # fmt: skip
            output.edits.replace(node.start, node.start + len("return"), "")

    def _visit_call(self, node: Node, wait: str) -> None:
        """`wait` is the expression that follows the arrival at a barrier."""
        output, name, line = self._output, _get_builtin_name(node), format_line(node)
        arguments = node.children[1:]
        barrier_id = f"tracer_barrier_base + {len(self.barriers) + 1}"
        if name is None:
            callee = escape_names(node.cursor.spelling)
            head = f"tracer_call_{callee}(tracer_, {line}, {barrier_id} - 1"
            self._replace_head(node, head)
            self._add_barriers(node, self._get_barriers(node))
        elif name in ID_FUNCTIONS:
            self._replace_head(node, f"tracer_{name}(tracer_")
        elif name == "get_global_linear_id":
            output.edits.replace(node.start, node.end, "((tracer_size)tracer_->item)")
        elif name.startswith(SUB_GROUP_COLLECTIVES):
            output.definitions.add("TRACER_DEFINE_SUB_GROUP_CHECK")
            check = f"tracer_check_sub_group(tracer_, {output.add_site(node)})"
            output.wrap(node, f"(({check}, {HOLE}))")
            if name == "sub_group_barrier":
                output.has_sub_group_barriers = True
                output.wrap(arguments[0], f"tracer_reach_sub_group_barrier(tracer_, {HOLE})")
        elif _is_collective(name):
            self._add_barriers(node, (Barrier(node.line),))
            reach = f"tracer_reach_barrier(tracer_, {barrier_id}, {line}"
            if name == "wait_group_events":
                fences = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
                output.wrap(node, f"({HOLE}, {reach}, {fences}), {wait})")
            elif name in BARRIERS:
                output.wrap(node, f"({reach}, {HOLE}), {wait})")
                output.edits.replace(node.start, arguments[0].start, "")
                output.edits.replace(arguments[0].end, node.end, "")
                del arguments[1:]
            else:
                output.wrap(node, f"((tracer_arrive(tracer_, {barrier_id}), {wait}, {HOLE}))")
        for argument in arguments:
            self._visit(argument)

    def _replace_head(self, call: Node, head: str) -> None:
        """Replace the function's name and the opening bracket, with arguments of our own."""
        callee, *arguments = call.children
        end = call.tree.data.index(b"(", callee.end) + 1
        self._output.edits.replace(call.start, end, head + ", " * bool(arguments))

    def _add_barriers(self, call: Node, barriers: tuple[Barrier, ...]) -> None:
        loops = [node for node in self._enclosing if node.kind in LOOPS]
        lines = (
            range(loops[0].line, call.tree.get_line(loops[0].end - 1) + 1) if loops else range(0)
        )
        self.barriers += [
            replace(
                barrier,
                line=barrier.line or call.line,
                depth=barrier.depth + len(self._enclosing),
                loop_lines=barrier.loop_lines or lines,
            )
            for barrier in barriers
        ]

    def _can_decide_barrier(self, node: Node) -> bool:
        """Return whether the condition of `node` can decide which work-items reach a barrier."""
        if node.kind not in (*LOOPS, Kind.SWITCH_STMT):
            return node.kind == Kind.IF_STMT or self._has_conditional_barrier(node)
        has_jump = any(inner.kind in JUMPS for inner in lvalues.walk(node))
        return has_jump or self._has_synchronization(node)

    def _has_conditional_barrier(self, node: Node) -> bool:
        """No work-item can suspend in an operand of ?:, && or ||, or in a loop's clause."""
        is_logical = node.kind == Kind.BINARY_OPERATOR and node.operator in ("&&", "||")
        if is_logical or node.kind == Kind.CONDITIONAL_OPERATOR:
            is_scalar = node.children[0].type.kind not in syntax.VECTORS
            return is_scalar and any(map(self._has_synchronization, node.children[1:]))
        clauses = node.children if node.kind in LOOPS else []
        return any(
            self._has_synchronization(c) for c in clauses if c not in get_substatements(node)
        )

    def _has_synchronization(self, node: Node) -> bool:
        """Return whether evaluating `node` can reach a barrier."""
        calls = (inner for inner in lvalues.walk(node) if inner.kind == Kind.CALL_EXPR)
        return any(
            _is_collective(name) if (name := _get_builtin_name(call)) else self._get_barriers(call)
            for call in calls
        )


def _get_builtin_name(node: Node) -> str | None:
    """Return the name of the function that `node` calls, unless the author has declared it."""
    if node.kind != Kind.CALL_EXPR or node.cursor.referenced.get_definition():
        return None
    return str(node.cursor.spelling)


def _jumps_back(node: Node) -> bool:
    is_goto = node.kind == Kind.GOTO_STMT
    return is_goto and lvalues.get_declaration_key(node.children[0]) < node.start


def _is_collective(name: str) -> bool:
    return name in BARRIERS or name.startswith("work_group_")
