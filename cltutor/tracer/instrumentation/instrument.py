"""Turn a kernel into one that checks and logs what it does, with the help of kernels/tracer.

Each function that the kernel reaches goes through the passes in `_rewrite_body`. A pass only adds
edits to the shared Output, so another can be added beside them.
"""

from collections.abc import Callable
from functools import cache

from clang.cindex import CursorKind

from cltutor.core.errors import KernelError, KernelErrorKind
from cltutor.core.resources import read_kernel_file
from cltutor.tracer import records
from cltutor.tracer.frontend import syntax
from cltutor.tracer.frontend.syntax import Node, Tree
from cltutor.tracer.instrumentation import lvalues
from cltutor.tracer.instrumentation.accesses import AccessPass
from cltutor.tracer.instrumentation.control_flow import ControlFlowPass
from cltutor.tracer.instrumentation.edits import HOLE
from cltutor.tracer.instrumentation.output import Output, escape_names
from cltutor.tracer.program import Barrier, Program

RUNTIME_FILES = ("state.cl", "shadow.cl", "access.cl", "control.cl")
MAX_ALIGNMENT = 128  # of the widest vector, a long16
# A CPU driver does not vectorize a kernel that claims to use vectors. That halves the build.
NO_VECTORIZATION = "__attribute__((vec_type_hint(float4)))"
HELPER_PARAMETERS = "tracer_state tracer_, unsigned tracer_line, unsigned tracer_barrier_base"

# Rewrites one function, after its control flow and its callees, and before its accesses.
type ExtraPass = Callable[[Output, Node], None]


def instrument(tree: Tree, is_pocl: bool, extra_pass: ExtraPass | None = None) -> Program:
    """Return the instrumented kernel of `tree`. control_flow.py explains `is_pocl`."""
    kernel, parameters = tree.get_kernel(), tree.get_signature().parameters
    output = Output(tree, parameters)
    call_graph = _CallGraph(output, is_pocl, extra_pass)
    barriers = call_graph.rewrite_kernel(kernel)
    uses_sub_groups = b"sub_group" in tree.data[tree.start :]  # their size is the vector width
    for function in tree.functions:
        body = syntax.get_body(function)
        if function is kernel:
            output.wrap(kernel, f"{NO_VECTORIZATION * (not uses_sub_groups)} {HOLE}")
            add_parameters(output, kernel, "TRACER_PARAMETERS")
        elif call_graph.has_reached(function):
            _rename_helper(output, function, call_graph.has_barriers(function))
        elif body:
            output.edits.replace(body.start, body.end, ";")
        elif function.cursor.spelling == kernel.cursor.spelling:
            output.edits.replace(function.start, function.end, "")
    if len(output.buffers) >= records.BARRIER:
        raise tree.make_refusal(kernel, f"more than {records.BARRIER - 1} arrays in one kernel")

    access_bytes = 1 << (output.max_access_bytes - 1).bit_length()
    level_count = 1 + output.has_sub_group_barriers
    spaces = output.accessed_spaces | {buffer.space for buffer in output.buffers}
    constants = records.C_CONSTANTS | {
        "BUFFER_COUNT": len(output.buffers) + 1,
        "SITE_COUNT": len(output.site_variables),
        "LOOP_COUNT": output.loop_count,
        "LEVEL_COUNT": level_count,
        "PRIVATE_WORD_COUNT": output.private_word_count,
        "MAX_ACCESS": access_bytes,
        "ALIGNMENT": min(access_bytes, MAX_ALIGNMENT),
        "HAS_BRANCH_CHECKS": output.has_branch_checks,
        "HAS_COPIES": output.has_copies,
        "USED_SPACES": sum(1 << records.Space[space.upper()] for space in spaces),
    }
    prelude = [f"#define TRACER_{name} {value:d}\n" for name, value in constants.items()]
    structs = records.STRUCTS | {"run": records.make_run_dtype(len(output.site_variables))}
    prelude += [records.declare_struct(name, dtype) for name, dtype in structs.items()]
    prelude += [_read_runtime(), *(f"{line}\n" for line in sorted(output.definitions))]
    return Program(
        source=tree.source,
        name=kernel.cursor.spelling,
        parameters=parameters,
        buffers=tuple(output.buffers),
        warnings=tree.warnings,
        barriers=barriers,
        site_variables=tuple(output.site_variables),
        private_shadow_starts=output.private_shadow_starts,
        level_count=level_count,
        uses_sub_groups=uses_sub_groups,
        has_branch_checks=output.has_branch_checks,
        max_access_bytes=access_bytes,
        instrumented=output.get_text("".join(prelude)),
    )


@cache
def _read_runtime() -> str:
    return "".join(read_kernel_file(f"tracer/{name}") for name in RUNTIME_FILES)


class _CallGraph:
    """Rewrites each function when the first call of it is found."""

    def __init__(self, output: Output, is_pocl: bool, extra_pass: ExtraPass | None) -> None:
        self._output = output
        self._is_pocl = is_pocl
        self._extra_pass = extra_pass
        functions = output.tree.functions
        self._definitions = {_get_function_key(f): f for f in functions if syntax.get_body(f)}
        self._undefined_names = {f.cursor.spelling for f in functions if _get_function_key(f) < 0}
        self._barriers: dict[int, tuple[Barrier, ...] | None] = {}  # None while in progress

    def has_reached(self, function: Node) -> bool:
        return _get_function_key(function) in self._barriers

    def has_barriers(self, function: Node) -> bool:
        return bool(self._barriers[_get_function_key(function)])

    def rewrite_kernel(self, kernel: Node) -> tuple[Barrier, ...]:
        """Rewrite `kernel`, with a tagged pointer in place of each real one."""
        prologue, number = "TRACER_BEGIN ", 0
        for node in kernel.find_children(CursorKind.PARM_DECL):
            if syntax.get_pointee(node.type) is None:
                continue
            number += 1
            name, space = node.cursor.spelling, self._output.buffers[number - 1].space
            self._output.edits.insert(node.cursor.location.offset, f"tracer_real_{number}_")
            real = f"tracer_real_{number}_{escape_names(name)}"
            type_ = f"__typeof__(((void)0, {real}))"
            tagged = f"tracer_tag(tracer_, {number}, TRACER_{space.upper()}, (tracer_size){real})"
            if space != "local":  # where 0 can be a real address
                tagged = f"({real} ? {tagged} : 0)"
            prologue += f"{type_} {escape_names(name)} = ({type_}){tagged}; "
        return self._rewrite_body(kernel, prologue)

    def _rewrite_body(self, function: Node, prologue: str = "") -> tuple[Barrier, ...]:
        output, body = self._output, function.find_children(CursorKind.COMPOUND_STMT)[0]
        self._refuse_missing_bodies(body)
        control_flow = ControlFlowPass(output, function, self._get_barriers, self._is_pocl)
        dispatch, epilogue = control_flow.rewrite()
        if self._extra_pass:
            self._extra_pass(output, function)
        accesses = AccessPass(output, body)
        accesses.visit(body)
        start = body.children[0].start if body.children else body.end - 1  # after any #pragma
        output.edits.insert(start, f" {prologue}{accesses.unset.format_declarations()}{dispatch}")
        output.edits.insert(body.end - 1, f" {epilogue} ")
        return tuple(control_flow.barriers)

    def _get_barriers(self, call: Node) -> tuple[Barrier, ...]:
        key, name = _get_function_key(call), call.cursor.spelling
        function = self._definitions[key]
        if syntax.is_kernel(function):
            advice = "Move the shared code into a function without __kernel"
            raise call.tree.make_refusal(call, f"a call to the kernel {name}", advice)
        if key not in self._barriers:
            self._barriers[key] = None
            self._barriers[key] = self._rewrite_body(function)
        if (barriers := self._barriers[key]) is None:
            advice = "OpenCL C forbids it; use a loop"
            raise call.tree.make_refusal(function, f"recursion in {name}", advice)
        return barriers

    def _refuse_missing_bodies(self, body: Node) -> None:
        for node in lvalues.walk(body) if self._undefined_names else ():
            is_call = node.kind == CursorKind.CALL_EXPR and _get_function_key(node) < 0
            if is_call and node.cursor.spelling in self._undefined_names:
                message = f"{node.cursor.spelling} is declared, but its body is missing"
                source = body.tree.source.text
                raise KernelError.at_line(KernelErrorKind.BUILD, message, source, node.line)


def _get_function_key(node: Node) -> int:
    """Return the offset of the definition of the function that `node` declares or calls."""
    definition = node.cursor.referenced.get_definition()
    return int(definition.location.offset) if definition else -1


def _rename_helper(output: Output, function: Node, has_barriers: bool) -> None:
    """Give a helper our parameters and a new name. Its old prototype stays for `__typeof__`."""
    tree, body, name_start = (
        function.tree,
        syntax.get_body(function),
        function.cursor.location.offset,
    )
    prototype = tree.get_text(function.start, body.start if body else function.end)
    # Intel's driver would lead a whole group into a function with barriers that it has not inlined.
    attribute = "__attribute__((always_inline)) " * has_barriers
    output.wrap(function, f"{escape_names(prototype)};\n{attribute}{HOLE}")
    output.edits.insert(name_start, "tracer_call_")
    add_parameters(output, function, HELPER_PARAMETERS)
    # In C99, a function that is only `inline` has no body unless every call is inlined.
    head = tree.get_text(function.start, name_start).split()
    for keyword in {"inline", "__inline", "__inline__"}.intersection(head):
        if "static" not in head:
            start = tree.data.index(f"{keyword} ".encode(), function.start)
            output.edits.replace(start, start + len(keyword), "")


def add_parameters(output: Output, function: Node, text: str) -> None:
    """Put parameters in front of those that `function` has."""
    data = function.tree.data
    opening = data.index(b"(", function.cursor.location.offset)
    if function.find_children(CursorKind.PARM_DECL):
        output.edits.replace(opening, opening + 1, f"({text},")
    else:  # the list may say `void`
        output.edits.replace(opening, data.index(b")", opening), f"({text}")
