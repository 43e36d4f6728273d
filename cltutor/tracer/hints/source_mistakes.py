"""Find legal C that does not mean what it would in Python, and that the compiler accepts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cltutor.tracer.hints.source_text import NUMERIC_TYPE, SUBSCRIPT, blank_comments

CHAINED_COMPARISON_CAUSE = (
    "C does not chain comparisons: `a <= b < c` compares the 0 or 1 of `a <= b` with c. "
    "Write `a <= b && b < c`."
)

_INCLUDE = re.compile(r"#[ \t]*include.*|<[\w./-]+\.(?:h|cl)>")  # also a header name in a macro
_OPERAND = rf"(?:[\w.+*/% \t]|-(?!>)|{SUBSCRIPT}|\([^()]*\))+"
_COMPARISON = r"(?<![<>-])[<>]=?(?![<>])"
_CHAINED_COMPARISON = re.compile(rf"{_COMPARISON}{_OPERAND}{_COMPARISON}")
_LITERAL_QUOTIENT = re.compile(r"(?:[=(,+?:-]|\breturn)\s*([1-9]\d{0,8})\s*/\s*(\d{1,9})(?![\w.])")
_REVERSED_UPDATE = re.compile(r"[\w\]] =([+-]) ")
_UNBRACED_BODY = re.compile(
    r"^(?P<outer>[ \t]*)(?P<keyword>if|for|while)\b.*\)[ \t]*\n"
    r"(?P<inner>(?P=outer)[ \t]+)\w[^{}\n]*;[ \t]*\n(?P=inner)(?=\w)(?!else\b)",
    re.MULTILINE,
)
_INTEGER_QUOTIENT = re.compile(rf"(\w+)\s*(?:{SUBSCRIPT})?\s*=\s*(\w+)\s*/\s*(\w+)\s*;")
_ACCUMULATION = re.compile(rf"\b(\w+)\s*\+=\s*(\w+)\s*{SUBSCRIPT}[^;<>=?!&|]*;")


class SourceMistake(NamedTuple):
    line: int
    text: str


def find_source_mistakes(source: str) -> list[SourceMistake]:
    """Return the mistakes in a source that builds, in order of line."""
    code = _INCLUDE.sub("", blank_comments(source))
    return sorted(
        {SourceMistake(code.count("\n", 0, offset) + 1, text) for offset, text in _scan_code(code)}
    )


def _scan_code(code: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and the description of each mistake."""
    for match in _CHAINED_COMPARISON.finditer(code):
        yield match.start(), CHAINED_COMPARISON_CAUSE
    for match in _LITERAL_QUOTIENT.finditer(code):
        if int(match[1]) < int(match[2]):
            text = f"`{match[1]} / {match[2]}` divides two ints, and is 0."
            yield match.start(1), f"{text} Write `{match[1]}.0f / {match[2]}`."
    for match in _REVERSED_UPDATE.finditer(code):
        yield match.start(), f"`={match[1]}` replaces the value. To update it, write `{match[1]}=`."
    for match in _UNBRACED_BODY.finditer(code):
        text = f"This line is not part of the `{match['keyword']}` above: C ignores indentation."
        yield match.end(), f"{text} Put a body of several statements in `{{ }}`."

    types = _find_declared_types(code)
    for match in _INTEGER_QUOTIENT.finditer(code):
        target, *operands = match.groups()
        are_integers = all(name.isdecimal() or types.get(name) == {"int"} for name in operands)
        if types.get(target) == {"float"} and are_integers and not "".join(operands).isdecimal():
            quotient = " / ".join(operands)
            text = f"`{quotient}` divides two ints, and drops the fraction."
            yield match.start(), f"{text} To keep it, write `(float){quotient}`."
    for match in _ACCUMULATION.finditer(code):
        if types.get(match[1]) == {"int"} and types.get(match[2]) == {"float"}:
            text = f"`{match[1]}` is an int, so it drops the fraction of each float that is added."
            yield match.start(), f"{text} Declare it `float`."


def _find_declared_types(code: str) -> dict[str, set[str]]:
    """Return, for each name, every scalar or element type that it is declared with."""
    types: dict[str, set[str]] = {}
    for type_name, name in re.findall(rf"\b({NUMERIC_TYPE})[\s*]+(\w+)", code):
        types.setdefault(name, set()).add(type_name)
    return types
