"""Explain a diagnostic of the compiler or the preprocessor."""

import re
from typing import NamedTuple

from cltutor.tracer.hints.identifiers import explain_undeclared
from cltutor.tracer.hints.source_mistakes import CHAINED_COMPARISON_CAUSE
from cltutor.tracer.hints.source_text import NUMERIC_TYPE, SUBSCRIPT, blank_comments


class Rule(NamedTuple):
    """Both patterns must match. Their named groups are formatted into `cause`."""

    diagnostic: str
    code: str  # searched in the diagnostic's line, with its comments blanked
    cause: str


_SYNTAX = r"^expected|^unexpected"
_UNDECLARED = r"undeclared identifier|unknown type name"
_OVERLOAD = r"call to '(?P<function>\w+)'"
_POINTER = r"\*\s*(?:__private|const|restrict|\s)*'"
_RESERVED_WORDS = (
    "local|global|constant|private|generic|kernel|half|long|short|double|char|signed|unsigned|"
    "default|case|switch|auto|register|restrict|const|static|inline|union|do|pipe|read_only|"
    "write_only|true|false"
)
_DIRECTIVES = "define|undef|include|if|ifdef|ifndef|elif|else|endif|pragma|error"
_ONE_INDEX = "A buffer takes one index, the element's address, such as `row * columns + column`."
_HASH_COMMENT = "A comment starts with `//` in C. A `#` starts a preprocessor directive."
_WHOLE_BUFFER = (
    "A buffer is a pointer, not a NumPy array, so C does not work on all of it at once. "
    "Index it, as in `x[i]`, to get one element."
)

# The first rule that matches counts.
_RULES = (
    # Python's syntax
    Rule(r"chained comparison", r"", CHAINED_COMPARISON_CAUSE),
    Rule(
        r"directive|evaluate expression|^expected",
        rf"^\s*#\s+(?:if|else|define|include|error)\s+[a-z]+ [a-z]+ [a-z]+|^\s*#(?!\s*(?:"
        rf"{_DIRECTIVES})\b)(?:\s|\w+(?:\s+[a-z]|\s*$))|^[^#]*[;{{}})\]]\s*#(?!#)",
        _HASH_COMMENT,
    ),
    Rule(r"", r'"""|\'\'\'', "C has no docstrings. Write a comment after `//`."),
    Rule(
        _SYNTAX,
        r"[\[=]\s*\.\.\.",
        "The `...` stands for what you have to work out. Replace it with your own code.",
    ),
    Rule(
        f"{_SYNTAX}|{_UNDECLARED}",
        r"\bfor\b[\s(]*(?:\w+\s+)?(?P<name>\w+)\s+in\s+[\w(\[]",
        "C has no `for ... in`. Write `for (int {name} = 0; {name} < n; {name}++) {{ ... }}`.",
    ),
    Rule(
        r"^expected|redefinition",
        r"\bfor\s*\([^;()]*,[^;()]*[<>][^;()]*,[^;()]*\)",
        "The three parts of a `for` are separated by `;`, not by commas.",
    ),
    Rule(
        _SYNTAX,
        r"=[^;{}]*[\w)\]]\s+if\b[^;{}]*\belse\b",
        "C writes `a if condition else b` as `condition ? a : b`.",
    ),
    Rule(
        r"^expected '\(' after '(?P<keyword>if|while)'",
        r"",
        "C puts the condition in parentheses, with no colon: `{keyword} (i < n) {{ ... }}`.",
    ),
    Rule(
        _SYNTAX,
        r"\b(?:(?:if|while|for)\s*\([^?]*\)|else)\s*:",
        "C has no colon after `if`, `else`, `for` or `while`. Put the body in `{{ }}`.",
    ),
    Rule(
        _SYNTAX,
        r"[\w)\]]\s+(?:and|or)\s+[\w(!]",
        "C writes `and`, `or` and `not` as `&&`, `||` and `!`.",
    ),
    Rule(_SYNTAX, r"\w\s+is\s+\w", "C has no `is`. Compare with `==` or `!=`."),
    Rule(_SYNTAX, r"(?<![=<>!])=(?P<sign>[<>])", "That comparison is written `{sign}=`."),
    Rule(
        r"indirection requires",
        r"[\w)\]]\s*\*\*\s*[\w(]",
        "C has no `**`. Multiply, or call `pow(a, b)` on floats.",
    ),
    Rule(r"", r"[\w)\]]\s*@\s*\w", "C has no `@`. Write a loop that sums the products."),
    Rule(
        _SYNTAX,
        r"\w\s*\[[^][?]*:[^][]*\]",
        "C has no slices. Read or write one element at a time, in a loop if need be.",
    ),
    Rule(
        _SYNTAX,
        r"[-+*/=,(\[]\s*(?P<type>int|float)\s*\(",
        "C writes a conversion with the type in parentheses: `({type})value`.",
    ),
    Rule(
        _SYNTAX,
        r"=\s*\[",
        "C has no lists. An array has a size and braces: `float values[3] = {{1, 2, 3}};`.",
    ),
    Rule(
        r"member reference base type",
        r"\.\s*astype\b",
        "C writes a conversion with the type in parentheses: `(float)value`.",
    ),
    Rule(
        r"member reference base type",
        r"\.\s*(?:shape|size|length)\b",
        "A buffer does not know its shape. Use the parameters that hold its sizes.",
    ),
    Rule(rf"member reference base type '[^']*{_POINTER}", r"\w\s*\.\s*[a-zA-Z]", _WHOLE_BUFFER),
    Rule(
        r"should not return a value|kernel must have void return type",
        r"",
        "A kernel is declared `__kernel void` and returns no value. "
        "It stores its results in a buffer, as in `out[i] = value;`.",
    ),
    Rule(
        r"type specifier missing",
        r"kernel\s+\w+\s*\(",
        "A kernel is declared `__kernel void`, followed by its name.",
    ),
    Rule(
        r"cannot be used as the type of a kernel parameter",
        r"\b(?P<type>size_t|bool)\b",
        "The size of `{type}` depends on the device, so the host cannot pass one. Use `int`.",
    ),
    # Names
    Rule(
        r"^expected|cannot combine|is invalid|parameter name|parameter may not be qualified",
        rf"(?:\b{NUMERIC_TYPE}[\s*]+|,\s*)(?P<name>{_RESERVED_WORDS})\s*(?:=(?!=)|[;,)\[])",
        "`{name}` is a reserved word in OpenCL C, so it cannot name a variable. "
        "Choose another name, such as `{name}_value`.",
    ),
    Rule(
        r"^redefinition of '(?P<name>\w+)'",
        r"",
        "`{name}` is already declared in this block. Use it without a type, or pick another name.",
    ),
    Rule(
        r"cannot assign to variable '(?P<name>\w+)' with const|assignment as a condition",
        r"\b(?:if|while)\s*\(\s*\w+(?:\[[^\]]*\])*\s*=(?!=)",
        "`=` assigns. To compare, write `==`.",
    ),
    Rule(
        r"cannot assign to variable '(?P<name>\w+)' with const",
        r"",
        "`{name}` is declared `const`, so it cannot change. Remove that, or use a new variable.",
    ),
    Rule(
        r"read-only variable is not assignable",
        rf"(?P<name>\w+)\s*{SUBSCRIPT}\s*[-+*/]?=(?!=)",
        "`{name}` is declared `const`, so it cannot be written. The destination of an assignment "
        "stands to the left of `=`.",
    ),
    # Buffers
    Rule(r"subscripted value is not", r"\]\s*\[", _ONE_INDEX),
    Rule(
        r"left operand of comma operator",
        r"\w\s*\[[^][()]*,[^][()]*\]",
        f"In C, `buffer[a, b]` ignores all but the last index. {_ONE_INDEX}",
    ),
    Rule(
        r"left operand of comma operator",
        r"\b(?P<type>[a-z]+(?:2|3|4|8|16))\s+\w+\s*=\s*\([^()]*,",
        "Without its type, `(a, b)` is only its last value. Write `({type})(a, b, ...)`.",
    ),
    Rule(
        r"to itself|left operand of comma operator",
        rf"(?:^|[;{{)])\s*\w+(?:{SUBSCRIPT})?\s*,\s*\w+(?:{SUBSCRIPT})?\s*=[^=;]*,",
        "C has no tuple assignment. Assign one at a time, and swap through a third variable.",
    ),
    Rule(
        rf"invalid operands.*{_POINTER}|from incompatible type '[^']*{_POINTER}", "", _WHOLE_BUFFER
    ),
    Rule(rf"^assigning to '[^']*{_POINTER}", r"(?:^|[;{)])\s*\w+\s*=\s*[\w.]+\s*;", _WHOLE_BUFFER),
    Rule(
        r"array subscript is not an integer",
        r"",
        "An index must be an integer. Declare it `int`, and keep floats out of its arithmetic.",
    ),
    Rule(
        rf"called object type '[^']*{_POINTER}",
        r"",
        "A buffer is indexed with square brackets: `x[i]`, not `x(i)`.",
    ),
    Rule(
        r"size of the pointer",
        r"",
        "A buffer does not know its length. Use a parameter that holds it, such as `int n`.",
    ),
    Rule(
        r"variable length array",
        r"",
        "An array's size must be known at build time. Use a number or a `#define`.",
    ),
    Rule(
        r"pointer arguments to kernel functions must reside",
        r"\w\s*\*\s*\*",
        f"A kernel cannot take a pointer to pointers. {_ONE_INDEX}",
    ),
    Rule(
        r"pointer arguments to kernel functions must reside",
        r"",
        "A buffer parameter needs its address space, as in `__global float* x`.",
    ),
    Rule(
        r"parameter may not be qualified with an address space",
        r"global\s+(?:const\s+)?(?P<type>\w+)\s+(?P<name>\w+)\s*[,)]",
        "A buffer needs a `*`, as in `__global {type}* {name}`. A single number has no `__global`.",
    ),
    Rule(
        r"expression of type '[^']*__(?P<space>global|local)\b.*changes address space",
        r"",
        "A pointer keeps the address space of its buffer: declare it `__{space}` too.",
    ),
    Rule(
        r"parameter '(?P<name>\w+)' was not declared",
        r"",
        "Each parameter needs a type, as in `__global float* {name}` or `int {name}`.",
    ),
    Rule(
        r"'__local' variable cannot have an initializer",
        r"",
        "Local memory is filled by the work-items: each stores its element, and then a barrier.",
    ),
    Rule(
        r"program scope variable must reside",
        r"",
        "Outside a function, only constants can be declared: use `#define` or `__constant`.",
    ),
    # Arithmetic and built-in functions
    Rule(
        r"invalid operands.*(?:float|double)",
        r"[\w)\]]\s*\^",
        "`^` is the exclusive or of integers, not a power. Multiply, or call `pow(a, b)`.",
    ),
    Rule(
        r"invalid operands.*(?:float|double)",
        r"[\w)\]]\s*%",
        "`%` takes integers. For floats, call `fmod(a, b)`.",
    ),
    Rule(
        r"invalid suffix '[a-zA-Z]\w*' on integer|called object type '(?:int|float|double)'",
        r"(?<![\w.])\d[\d.]*f?(?:\s*\(|(?![xX][\da-fA-F]|[uUlLfF]+\b)[a-zA-Z])",
        "C needs a `*` for every product: `2 * x`, not `2x` or `2(x)`.",
    ),
    Rule(
        r"called object type '(?:const )?(?:int|float)'",
        r"\b(?P<name>min|max|step|length|distance|clamp|exp|sign|dot|mix|abs)\s*\(",
        "A variable named `{name}` hides the built-in function. Rename the variable.",
    ),
    Rule(r"invalid digit 'f'", r"\b(?P<digits>\d+)f\b", "A float needs its point: `{digits}.0f`."),
    Rule(r"invalid suffix '_\d", r"", "C has no `_` inside a number."),
    Rule(
        r"unexpected character|non-ASCII",
        r"(?P<character>[^\x00-\x7f\s])",
        "`{character}` is not a character of C. Retype it as plain `*`, `-`, `<=` or quotes.",
    ),
    Rule(
        r"call to 'atomic_",
        r"",
        "An atomic function takes the address of an `int` in a buffer or in local memory, as in "
        "`atomic_add(&total[0], 1)`. There is none for floats.",
    ),
    Rule(r"call to 'abs' is ambiguous", r"", "`abs` takes integers. For a float, call `fabs`."),
    Rule(
        r"call to '(?P<function>min|max|clamp)' is ambiguous",
        r"\b(?:min|max|clamp)\s*\([^;]*\bget_\w+\(",
        "The arguments of `{function}` must have one type, and an id or a size is a `size_t`. "
        "Store it in an `int` first.",
    ),
    Rule(
        r"call to '(?P<function>min|max|clamp)' is ambiguous",
        r"\b(?:min|max|clamp)\s*\([^;]*\babs\(",
        "The arguments of `{function}` must have one type, and `abs` returns an unsigned `uint`. "
        "Store its result in an `int` first.",
    ),
    Rule(
        rf"{_OVERLOAD} is ambiguous",
        r"\([^;]*?(?<![\w.])(?P<number>\d+\.\d*)(?![\w.])",
        "`{number}` is a double, and the arguments of `{function}` must have one type. "
        "A float is written `{number}f`.",
    ),
    Rule(
        r"call to '(?P<function>min|max|clamp)' is ambiguous",
        r"",
        "The arguments of `{function}` must all have one type. Beside a float write `0.0f`, not "
        "`0`; or convert one with `(float)` or `(int)`.",
    ),
    Rule(
        r"call to '(?P<function>sqrt|exp2?|log2?|pow|sin|cos|tanh?|floor|ceil|fabs|fm..)' is ambig",
        r"",
        "`{function}` takes floats. Convert an integer with `(float)`, and write 2 as `2.0f`.",
    ),
    Rule(
        r"no matching function for call to '(?P<function>f?min|f?max)'",
        r"\bf?m(?:in|ax)\s*\((?:[^(),]*|[^(),]*,[^(),]*,[^()]*)\)",
        "`{function}` takes exactly two values. For more, nest the calls or write a loop.",
    ),
    Rule(
        r"no matching function for call to '(?P<function>exp|log|sqrt|tanh|sin|cos|f?abs)'",
        r"\b(?:exp|log|sqrt|tanh|sin|cos|f?abs)\s*\(\s*-?\w+\s*\)",
        _WHOLE_BUFFER,
    ),
    Rule(
        r"too few arguments|address of function|pointer to function",
        r"\b(?P<function>get_(?:global|local|group|num)_\w+)(?!\w|\s*\(\s*\w)",
        "`{function}` is a function that takes the dimension: `{function}(0)`.",
    ),
    Rule(
        r"too few arguments|address of function",
        r"\bbarrier\b(?!\s*\(\s*\w)",
        "A barrier takes a flag: `barrier(CLK_LOCAL_MEM_FENCE);`.",
    ),
    Rule(
        r"^(?:assigning to|initializing) '[\w ]*\b(?P<type>float|int)' .*vector of (?P<lanes>\d+)",
        r"",
        "A vector does not fit in one `{type}`. Use the vector type `{type}{lanes}`, "
        "or store it with `vstore{lanes}`.",
    ),
    Rule(
        r"cl_khr_fp16|variable of type '[\w ]*half'",
        r"",
        "Read a half with `vload_half(i, buffer)`, which returns a float.",
    ),
    Rule(
        r"variable '(?P<name>\w+)' is (?:used )?uninitialized",
        r"",
        "`{name}` is read before it is set, and a variable does not start at zero. "
        "Give it a value where it is declared, as in `{name} = 0`.",
    ),
    Rule(r"equality comparison result unused", r"", "`==` compares. To assign, write `=`."),
    Rule(
        r"(?P<keyword>if|for|while) (?:statement|loop) has empty body",
        r"",
        "The `;` ends the `{keyword}`, so what follows is not its body. Remove that `;`.",
    ),
    Rule(
        r"(?P<operator>[&|^]) has lower precedence",
        r"",
        "C compares before it applies `{operator}`. Use parentheses: `(a {operator} b) == c`.",
    ),
    Rule(
        r"format specifies type",
        r"",
        "`printf` needs `%d` for an int, `%f` for a float and `%lu` for a size_t.",
    ),
    Rule(r"", r"\bprintf\s*\(\s*'", "A string takes double quotes in C."),
    # Structure
    Rule(
        r"#include|file not found",
        r"#\s*include\s*<(?:math|stdio|stdlib|stdint|float)\.h>",
        "OpenCL C needs no standard header: the math functions and `printf` are built in.",
    ),
)

_FLOOR_DIVISION = re.compile(r"[\w)\]]\s*//\s*[\w(][\w\s()[*+\-]*(?:[\])].*;|;)\s*$")
_MALFORMED_DEFINE = re.compile(r"#\s*define\s+(\w+)(?:\s*=.*|[ \t]+[\w.]+\s*;\s*)$", re.MULTILINE)


def explain_diagnostic(source: str, line: int, text: str) -> str:
    """Return the mistake behind the diagnostic `text` at `line` (from 1) of `source`, or ""."""
    code = blank_comments(source)
    code_lines = code.split("\n")
    if not 1 <= line <= len(code_lines):
        return _explain_missing_kernel(code)
    statement = code_lines[line - 1]
    if re.search(_SYNTAX, text) and (cause := _explain_hidden_text(source, code, line)):
        return cause
    for rule in _RULES:
        in_text = re.search(rule.diagnostic, text)
        if in_text and (in_code := re.search(rule.code, statement)):
            return rule.cause.format_map(in_text.groupdict() | in_code.groupdict())
    if match := re.search(rf"(?:{_UNDECLARED}) '(\w+)'", text):
        return explain_undeclared(match[1], code, line)
    return _explain_punctuation(code, statement, text)


def _explain_missing_kernel(code: str) -> str:
    if re.search(r"\bvoid\s+\w+\s*\(", code) and not re.search(r"\b(?:__)?kernel\b", code):
        return "A function that the host launches starts with `__kernel void`."
    return ""


def _explain_hidden_text(source: str, code: str, line: int) -> str:
    """Return the cause of a syntax error that lies in a comment or in a macro."""
    line_pairs = list(zip(source.split("\n"), code.split("\n"), strict=True))
    for written, statement in line_pairs[max(line - 2, 0) : line]:
        is_unfinished = not statement.rstrip().endswith((";", "{", "}"))
        match = _FLOOR_DIVISION.search(written)
        if is_unfinished and match and match.start() < len(statement.rstrip()):
            return "`//` starts a comment in C. Dividing two ints with `/` drops the remainder."
    for match in _MALFORMED_DEFINE.finditer(code):
        if re.search(rf"\b{match[1]}\b", line_pairs[line - 1][1]):
            return f"A `#define` has no `=` and no `;`. Write it like `#define {match[1]} 4`."
    return ""


def _explain_punctuation(code: str, statement: str, text: str) -> str:
    if re.match(r"expected ';' (?:after|at end)", text) and ";" not in statement:
        return "A statement ends with `;` in C, and this line has none."
    for opening, closing in ("{}", "()", "[]"):
        surplus = code.count(opening) - code.count(closing)
        if surplus and f"'{closing}'" in text:
            unmatched, missing = (opening, closing) if surplus > 0 else (closing, opening)
            return f"A `{unmatched}` has no matching `{missing}`."
    if "function definition is not allowed here" in text:
        return "C has no nested functions. Define this one above the kernel, outside any `{ }`."
    return ""
