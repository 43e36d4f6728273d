"""The debugger's pass: it makes a kernel log each statement, with the help of steps.cl."""

from __future__ import annotations

from dataclasses import replace

from clang.cindex import CursorKind as Kind

from cltutor.core.resources import read_kernel_file
from cltutor.tracer import sites
from cltutor.tracer.frontend.syntax import Node, Tree
from cltutor.tracer.instrumentation import branches, lanes, lvalues
from cltutor.tracer.instrumentation.data_flow import (
    DataFlowPass,
    Function,
    Tables,
    describe_declaration,
    format_value_log,
)
from cltutor.tracer.instrumentation.edits import HOLE
from cltutor.tracer.instrumentation.instrument import instrument
from cltutor.tracer.instrumentation.output import Output, escape_names
from cltutor.tracer.program import Program
from cltutor.tracer.sites import Site, SiteKind, SiteTable, Statement

_SYNCHRONIZING_NAMES = (b"barrier", b"_group_")  # get_group_id is a harmless false positive


def instrument_statements(tree: Tree, is_pocl: bool) -> tuple[Program, SiteTable]:
    """Return a kernel that is checked as usual, and also logs its statements and variables."""
    tables, outputs = Tables(), []
    text = tree.data[tree.start :].replace(b"get_group_id", b"")
    constants = {
        "SITE_SHIFT": sites.SITE_SHIFT,
        "POINTER_TAG_SHIFT": sites.POINTER_TAG_SHIFT,
        "SYNCHRONIZES": any(name in text for name in _SYNCHRONIZING_NAMES),
    }
    runtime = "".join(f"#define TRACER_{name} {value:d}\n" for name, value in constants.items())
    runtime += read_kernel_file("tracer/steps.cl")

    def rewrite_function(output: Output, function: Node) -> None:
        outputs.append(output)
        output.definitions.add(runtime)
        _StatementPass(output, tables, function).rewrite()

    program = instrument(tree, is_pocl, rewrite_function)
    declarations = [
        replace(tables.declarations[number], buffer=outputs[0].buffer_numbers.get(key, 0))
        for key, number in tables.variables.items()
    ]
    names = {site.statement.file for site in tables.sites if site.statement}
    headers = {name: text for name, text in tree.get_headers().items() if name in names}
    return program, SiteTable(tuple(tables.sites), tuple(declarations), headers)


class _StatementPass:
    """Rewrites one function, after its ControlFlowPass and before its AccessPass."""

    def __init__(self, output: Output, tables: Tables, function: Node) -> None:
        self._output, self._tables, self._function = output, tables, function
        self._scope: dict[str, int] = {}
        self._info = Function(entry=len(tables.sites))

    def rewrite(self) -> None:
        tables, function = self._tables, self._function
        body, name_start = (
            function.find_children(Kind.COMPOUND_STMT)[0],
            function.cursor.location.offset,
        )
        tables.functions[name_start] = self._info
        entry = tables.add_site(Site(SiteKind.ENTRY, self._info.entry))
        logs = [f"tracer_mark(tracer_, {entry})"]
        for position, node in enumerate(function.find_children(Kind.PARM_DECL)):
            if not (declaration := describe_declaration(node)):
                continue
            name, number = node.cursor.spelling, len(tables.declarations)
            tables.declarations.append(declaration)
            tables.variables[lvalues.get_declaration_key(node)] = self._scope[name] = number
            lane_count = 1 if declaration.is_pointer else lanes.count_lanes(node.type)
            site = Site(SiteKind.PARAMETER, entry, (), lane_count, number, position=position)
            site_number = tables.add_site(replace(site, is_pointer=declaration.is_pointer))
            logs.append(format_value_log(site_number, escape_names(name), node.type, 0, True))
        self._describe_step(entry, name_start, name_start)
        start = body.children[0].start if body.children else body.end - 1
        self._output.edits.wrap(start, body.end + 1, f"{'; '.join(logs)}; {HOLE}")
        self._visit(body)

    def _visit(self, node: Node) -> None:
        kind, outer_scope = node.kind, dict(self._scope)
        substatements = branches.get_substatements(node)
        if kind == Kind.FOR_STMT:
            self._visit_for(node)
        elif kind in (Kind.IF_STMT, Kind.WHILE_STMT, Kind.DO_STMT, Kind.SWITCH_STMT):
            condition = node.children[-1 if kind == Kind.DO_STMT else 0]
            self._visit_clause(condition, is_condition=kind != Kind.SWITCH_STMT)
        elif not substatements and kind not in (Kind.COMPOUND_STMT, Kind.NULL_STMT):
            self._visit_simple(node, node)
        for child in substatements:
            self._visit(child)
        if kind in (Kind.COMPOUND_STMT, Kind.FOR_STMT):
            self._scope = outer_scope

    def _visit_for(self, node: Node) -> None:
        clauses = branches.get_for_clauses(node)
        for index, clause in clauses.items():
            if index == 0:
                self._visit_simple(clause, node)
            else:
                self._visit_clause(clause, is_condition=index == 1)
        if 1 not in clauses:  # with no condition, each iteration must still log something
            step = self._add_step()
            self._describe_step(step, node.start, node.start)
            self._prefix_step(node.children[-1], step)

    def _visit_simple(self, node: Node, statement: Node) -> None:
        """Rewrite `node`, which is the whole `statement` or the first clause of a `for`."""
        step = self._add_step()
        self._prefix_step(statement, step)
        expressions = DataFlowPass(self._output, self._tables, step)
        if node.kind == Kind.RETURN_STMT:
            for value in node.children:
                self._info.returned += expressions.visit_value(value)
        elif node.kind != Kind.GOTO_STMT:
            expressions.visit(node)
        for declared in node.find_children(Kind.VAR_DECL):
            name, key = declared.cursor.spelling, lvalues.get_declaration_key(declared)
            self._scope.pop(name, None)
            if key in self._tables.variables:
                self._scope[name] = self._tables.variables[key]
        self._describe_step(step, node.start, node.end - 1)

    def _visit_clause(self, node: Node, is_condition: bool) -> None:
        step = self._add_step()
        template = f"(tracer_mark(tracer_, {step}), {HOLE})"
        if is_condition:
            site = self._tables.add_site(Site(SiteKind.CONDITION, step))
            template = f"tracer_log_condition(tracer_, {site}, {template} ? 1 : 0)"
            if node.type.kind.name in ("HALF", "FLOAT", "DOUBLE"):  # no operand of ?: in OpenCL C
                template = template.replace("? 1 : 0", "!= 0")
        self._output.wrap(node, template)
        operands = DataFlowPass(self._output, self._tables, step).visit(node)
        if is_condition:
            self._tables.sites[site] = Site(SiteKind.CONDITION, step, tuple(operands))
        self._describe_step(step, node.start, node.end - 1)

    def _prefix_step(self, statement: Node, step: int) -> None:
        """The span is longer than the statement's, so it lies outside its other wrappers."""
        mark = f"tracer_mark(tracer_, {step})"
        prefix = f"{mark};" if statement.kind == Kind.DECL_STMT else f"if ({mark}) {{}} else"
        self._output.edits.wrap(statement.start, statement.end + 1, f"{prefix} {HOLE}")

    def _add_step(self) -> int:
        return self._tables.add_site(Site(SiteKind.STEP, len(self._tables.sites)))

    def _describe_step(self, site: int, start: int, end: int) -> None:
        tree, name = self._output.tree, self._function.cursor.spelling
        (file, line), (last_file, last_line) = tree.get_position(start), tree.get_position(end)
        last_line = max(last_line, line) if last_file == file else line
        statement = Statement(file, line, last_line, name, tuple(self._scope.values()))
        self._tables.sites[site] = replace(self._tables.sites[site], statement=statement)
