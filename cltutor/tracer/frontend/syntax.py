"""Parse expanded OpenCL C with libclang, and answer questions about its tree."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from clang.cindex import Cursor, CursorKind, TranslationUnit, TypeKind

from cltutor.core.descriptor import C_TYPES
from cltutor.core.errors import KernelErrorKind
from cltutor.opencl.context import Context
from cltutor.tracer.errors import BuildError, Diagnostic, Severity
from cltutor.tracer.frontend import features, parser
from cltutor.tracer.frontend.source import Source
from cltutor.tracer.frontend.variables import Signature, Variable

SPACES = {1: "global", 2: "local", 3: "constant", 5: "generic"}  # as clang numbers them
ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
VECTORS = (TypeKind.EXTVECTOR, TypeKind.VECTOR)
PASSABLE = (TypeKind.POINTER, TypeKind.RECORD, *ARRAYS, *VECTORS)  # besides numbers
NUMBER_KINDS = {
    **dict.fromkeys(["CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "ENUM"], "i"),
    **dict.fromkeys(["BOOL", "CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG"], "u"),
    **dict.fromkeys(["HALF", "FLOAT", "DOUBLE"], "f"),
}


class Node:
    """A node of the syntax tree. `start` and `end` are byte offsets into the expanded text."""

    def __init__(self, cursor: Any, tree: Tree) -> None:
        self.cursor = cursor
        self.tree = tree
        self.kind = cursor.kind
        self.start: int = cursor.extent.start.offset

    @cached_property
    def end(self) -> int:
        """clang omits the last parenthesis of `(float4)(x)`, also from enclosing nodes."""
        end: int = self.cursor.extent.end.offset
        if not self.tree.data.startswith(b")", end + 1) or not self.children:
            return end
        last = self.children[-1]
        if self.kind == CursorKind.CSTYLE_CAST_EXPR and self.tree.get_text(
            self.start, last.start
        ).endswith("("):
            return self.tree.data.index(b")", last.end) + 1
        return max(end, last.end)

    @cached_property
    def children(self) -> list[Node]:
        return [Node(child, self.tree) for child in self.cursor.get_children()]

    @cached_property
    def type(self) -> Any:
        return self.cursor.type.get_canonical()

    @property
    def text(self) -> str:
        return self.tree.get_text(self.start, self.end)

    @property
    def line(self) -> int:
        return self.tree.get_line(self.start)

    @property
    def operator(self) -> str:
        """The text beside the first operand: `+=`, `++`, `&`, `-> field` and so on."""
        first, *others = self.children
        before = self.tree.get_text(self.start, first.start)
        return before or self.tree.get_text(first.end, others[0].start if others else self.end)

    @property
    def is_transparent(self) -> bool:
        """Whether this is only a pair of parentheses or an implicit conversion."""
        if self.kind == CursorKind.UNEXPOSED_EXPR and len(self.children) == 1:
            return (self.start, self.end) == (self.children[0].start, self.children[0].end)
        return self.kind == CursorKind.PAREN_EXPR

    @property
    def unwrapped(self) -> Node:
        return self.children[0].unwrapped if self.is_transparent else self

    def find_children(self, kind: Any) -> list[Node]:
        return [child for child in self.children if child.kind == kind]


class Tree:
    """A parsed source. With `is_checked`, invalid OpenCL C raises BuildError."""

    def __init__(self, source: Source, context: Context, is_checked: bool = True) -> None:
        self.source = source
        self._context, self._is_checked = context, is_checked
        parse, self.data, declarations = _parse_file(replace(source, name=None), context)
        self._parse, self.start = parse, len(parse.header)
        if is_checked:
            self.raise_errors()
        self.warnings = parse.warnings
        self.unaltered_text = parse.expanded.unaltered_text
        self.build_options = [o for o in parse.dialect.build_options if not o.startswith("-W")]
        if is_checked:  # the probe needs OpenCL C 1.2, which accepts every earlier program
            self.build_options = [re.sub(r"=CL1\.[01]$", "=CL1.2", o) for o in self.build_options]
        self.has_generic_pointers = parse.dialect.has_generic_pointers
        lengths = (len(line) + 1 for line in self.data[self.start :].split(b"\n")[:-2])
        self._line_starts = list(itertools.accumulate(lengths, initial=self.start))
        functions = (c for c in declarations if c.kind == CursorKind.FUNCTION_DECL)
        self._global_variables = {
            c.spelling
            for c in declarations
            if c.kind == CursorKind.VAR_DECL and _is_mutable_global(c.spelling, c.type)
        }
        self.functions = [Node(cursor, self) for cursor in functions]

    def raise_errors(self) -> None:
        if self._parse.errors:
            raise parser.make_build_error(self._parse, self.source, self._context)

    def get_kernel(self) -> Node:
        """Return the kernel that `source.name` selects, unless it uses a refused feature."""
        kernels, name = self.list_kernels(), self.source.name
        if name is None and len(kernels) == 1:
            name = next(iter(kernels))
        if name is not None and name in kernels:
            if self._is_checked:
                self._refuse_features(kernels[name])
            return kernels[name]
        if kernels:
            problem = f"there is no kernel {name!r}" if name else "there are several kernels"
            message = f"{problem}; pass name= one of: {', '.join(kernels)}"
        else:
            message = "there is no kernel here: begin a function with `__kernel void`"
        raise BuildError.from_diagnostics([Diagnostic(Severity.ERROR, message)], self.source.text)

    def get_signature(self) -> Signature:
        kernel = self.get_kernel()
        parameters = map(self._describe_parameter, kernel.find_children(CursorKind.PARM_DECL))
        return Signature(kernel.cursor.spelling, tuple(parameters), self.warnings)

    def _describe_parameter(self, node: Node) -> Variable:
        name = node.cursor.spelling
        if node.type.kind in PASSABLE or node.type.kind.name in NUMBER_KINDS:
            return describe(name, node.type, parameter=True)
        opaque_type = re.search(features.IMAGE_TYPES, node.type.spelling)
        if opaque_type and not self._is_checked:
            return Variable(name, "opaque", opaque_type[0], np.dtype(np.uint8))
        self._refuse_features(node)
        raise self.make_refusal(node, f"a parameter of type {node.cursor.type.spelling}")

    def _refuse_features(self, root: Node) -> None:
        """Search `root`, and each function that it names directly or indirectly."""
        own_names = {function.cursor.spelling for function in self.functions}
        reached = [root]
        for node in reached:
            text = self.data[node.start : node.end].decode("latin-1")
            for feature, offset in features.find_features(features.REFUSED, text, own_names):
                raise self._make_refusal(node.start + offset, feature.message)
            words = set(text.split())
            for name in sorted(words & self._global_variables):
                advice = "Pass it as a buffer, or declare it const"
                raise self.make_refusal(
                    node, f"{name}, a variable that outlives the launch", advice
                )
            reached += [
                f for f in self.functions if f.cursor.spelling in words and f not in reached
            ]

    def _make_refusal(self, offset: int, message: str) -> BuildError:
        diagnostic = self._make_diagnostic(offset, message)
        return BuildError.from_diagnostics([diagnostic], self.source.text, KernelErrorKind.REFUSED)

    def _make_diagnostic(self, offset: int, message: str) -> Diagnostic:
        """The position is exact to the line, since `data` may have gained words."""
        line_start = self._expanded_line_starts[bisect.bisect_right(self._line_starts, offset) - 1]
        return self._parse.expanded.make_diagnostic(Severity.ERROR, message, line_start)

    @cached_property
    def _expanded_line_starts(self) -> list[int]:
        lines = self._parse.expanded.text.split(b"\n")
        return list(itertools.accumulate((len(line) + 1 for line in lines), initial=0))

    def get_text(self, start: int, end: int) -> str:
        return self.data[start:end].decode().strip()

    def get_line(self, offset: int) -> int:
        """Return the author's line, or 0 for text that came from a header."""
        index = bisect.bisect_right(self._line_starts, offset) - 1
        author_lines = self._parse.expanded.author_lines
        return author_lines[index] if 0 <= index < len(author_lines) else 0

    def get_position(self, offset: int) -> tuple[str, int]:
        """Return the name of the header, or "" for the author's own text, and the line in it."""
        found = self._make_diagnostic(offset, "")
        return found.file, found.line

    def get_headers(self) -> dict[str, str]:
        return {entry.path.name: entry.text for entry in self._parse.expanded.includes}

    def make_refusal(self, node: Node, construct: str, advice: str = "") -> BuildError:
        message = f"the tracer cannot follow {construct}{'. ' if advice else ''}{advice}"
        return self._make_refusal(node.start, message)

    def list_kernels(self) -> dict[str, Node]:
        return {f.cursor.spelling: f for f in self.functions if is_kernel(f) and get_body(f)}


@lru_cache(2)  # the kernels of one file share it
def _parse_file(source: Source, context: Context) -> tuple[parser.Parse, bytes, list[Cursor]]:
    """Return the parse, the text that its offsets refer to, and the source's declarations."""
    parse = parser.parse_source(source, context)
    data = parse.header + parse.expanded.text

    def list_declarations(unit: TranslationUnit) -> list[Cursor]:
        return [c for c in unit.cursor.get_children() if c.extent.start.offset >= len(parse.header)]

    declarations = list_declarations(parse.unit)
    if parse.errors or parse.dialect.has_generic_pointers:
        return parse, data, declarations
    # A plain pointer is private in this dialect, but the driver may make it generic.
    if offsets := sorted(set(_find_plain_pointers(declarations))):
        spans = itertools.pairwise([0, *offsets, len(data)])
        data = b"__private ".join(data[start:end] for start, end in spans)
        declarations = list_declarations(parse.parse_text(data))
    return parse, data, declarations


def _is_mutable_global(name: str, type_: Any) -> bool:
    variable = describe(name, type_)
    return variable.space == "global" and not variable.read_only


def _find_plain_pointers(cursors: Iterable[Any]) -> Iterator[int]:
    """Yield the offset of each declaration or cast that spells a pointer to private memory."""
    for cursor in cursors:
        kind, children = cursor.kind, list(cursor.get_children())
        types = []
        if kind in (CursorKind.PARM_DECL, CursorKind.CSTYLE_CAST_EXPR):
            types = [cursor.type]
        elif kind == CursorKind.DECL_STMT:
            types = [child.type for child in children if child.kind == CursorKind.VAR_DECL]
        elif kind == CursorKind.FUNCTION_DECL:
            types = [cursor.result_type]
        elif kind == CursorKind.TYPEDEF_DECL:
            types = [cursor.underlying_typedef_type]
        if any(_is_plain_pointer(type_, kind == CursorKind.PARM_DECL) for type_ in types):
            yield cursor.extent.start.offset + (kind == CursorKind.CSTYLE_CAST_EXPR)
        yield from _find_plain_pointers(children)


def _is_plain_pointer(type_: Any, parameter: bool) -> bool:
    if type_.kind != TypeKind.POINTER and not (parameter and type_.kind in ARRAYS):
        return False
    target = type_.get_pointee() if type_.kind == TypeKind.POINTER else type_
    return get_address_space(target) == "private" and get_pointee(type_).kind != TypeKind.POINTER


def get_body(function: Node) -> Node | None:
    return next(iter(function.find_children(CursorKind.COMPOUND_STMT)), None)


def is_kernel(function: Node) -> bool:
    head = function.tree.get_text(function.start, function.cursor.location.offset)
    return not {"kernel", "__kernel"}.isdisjoint(head.split())


def get_pointee(type_: Any) -> Any:
    """Return the pointee type, or None. libclang types a parameter `float a[]` as an array."""
    type_ = type_.get_canonical()
    if type_.kind in ARRAYS:
        return type_.element_type
    return type_.get_pointee() if type_.kind == TypeKind.POINTER else None


def get_address_space(type_: Any) -> str:
    return SPACES.get(type_.get_canonical().get_address_space(), "private")


def get_lane_dtype(type_: Any) -> np.dtype:
    """Return the dtype of a scalar or of a vector's lanes, and raw bytes for any other type."""
    type_ = type_.get_canonical()
    if type_.kind in VECTORS:
        type_ = type_.element_type
    return np.dtype(f"{NUMBER_KINDS.get(type_.kind.name, 'V')}{max(type_.get_size(), 1)}")


def describe(name: str, type_: Any, parameter: bool = False) -> Variable:
    """Return a Variable of `type_`. For a pointer parameter, it describes the buffer."""
    type_ = type_.get_canonical()
    space = "value" if parameter and get_pointee(type_) is None else get_address_space(type_)
    if parameter and type_.kind == TypeKind.POINTER:
        type_ = type_.get_pointee()
        space = get_address_space(type_)
    read_only = space == "constant" or type_.is_const_qualified()
    shape = []
    while type_.kind in ARRAYS:
        shape.append(type_.get_array_size())
        type_ = type_.element_type
    dtype = get_lane_dtype(type_)
    lanes = max(type_.get_size() // dtype.itemsize, 1)
    declared = None if parameter else tuple(shape)
    layout = _get_layout(type_) if type_.kind == TypeKind.RECORD else None
    width = type_.element_count if type_.kind in VECTORS else 1
    type_name = _get_type_name(type_, dtype)
    return Variable(name, space, type_name, dtype, lanes, read_only, declared, layout, width)


def _get_layout(type_: Any) -> np.dtype:
    """Return the NumPy dtype that has the same fields at the same offsets as `type_`."""
    type_ = type_.get_canonical()
    if type_.kind in (TypeKind.CONSTANTARRAY, *VECTORS):
        element = _get_layout(type_.element_type)
        if element.shape and element.itemsize != type_.element_type.get_size():
            element = np.dtype((element.base, 4))  # the elements are 3-vectors, with padding
        return np.dtype((element.base, (type_.element_count, *element.shape)))
    if type_.kind != TypeKind.RECORD:
        return np.dtype(np.uint64) if type_.kind == TypeKind.POINTER else get_lane_dtype(type_)
    members = [member for member in type_.get_fields() if member.type.get_size() > 0]
    names = [m.spelling if m.spelling.isidentifier() else f"f{i}" for i, m in enumerate(members)]
    return np.dtype(
        {
            "names": names,
            "formats": [_get_layout(member.type) for member in members],
            "offsets": [member.get_field_offsetof() // 8 for member in members],
            "itemsize": max(type_.get_size(), 1),
        }
    )


def _get_type_name(type_: Any, dtype: np.dtype) -> str:
    if dtype.kind == "V":
        return str(type_.spelling.split()[-1])
    return C_TYPES[dtype.name] + (str(type_.element_count) if type_.kind in VECTORS else "")
