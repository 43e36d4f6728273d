"""Make every single change of a solution that a learner might make by mistake."""

import re
from typing import NamedTuple

LOOP_BOUND = "< 32"  # added to the condition of each loop whose length varies

# (pattern, replacement). Binary operators have a space on each side, which pointers do not.
CHANGES = [
    # operators swapped
    (r" \+ ", " - "),
    (r" - ", " + "),
    (r" \* ", " + "),
    (r" / ", " * "),
    (r"(?<=address) / ", " % "),
    (r" % ", " / "),
    (r" \+= ", " -= "),
    (r"(?<!\w\)) \+= (?=.*;$)", " = "),
    (r" == ", " != "),
    (r" != ", " == "),
    (r" && ", " || "),
    (r" >> ", " << "),
    (r" & ", " | "),
    (r"(?<=[( ])-(?=\w)", ""),
    (r"\b(f?)max\(", r"\1min("),
    (r"\b(f?)min\(", r"\1max("),
    (r"\btanh\(", "("),
    # bounds and constants off by one
    (r" < ", " <= "),
    (r" < ", " + 1 < "),
    (r" <= ", " < "),
    (r" <= ", " <= 1 + "),
    (r" > ", " >= "),
    (r" > ", " > 1 + "),
    (r" >= ", " > "),
    (r"(?<![\w.])\d+(\.0f)?(?![\w.])", r"(\g<0> + 1)"),
    (r" - 1\b(?!\.)", ""),
    (r"-INFINITY", "0.0f"),
    (r"-INFINITY", "-500.0f"),
    (r"(?<=for \(int )(\w+) = 0; \1 < [a-zA-Z][\w\[\]]*", rf"\g<0> && \1 {LOOP_BOUND}"),
    # guards, barriers and atomics dropped
    (r"(?<!#)\bif \(", "if (1 || "),
    (r" \? ", " || 1 ? "),
    (r"barrier\(\w+\);", ";"),
    (r"atomic_inc\(&", "++("),
    # one id for another
    (r"get_global_id", "get_local_id"),
    (r"get_global_id", "get_group_id"),
    (r"get_local_id", "get_global_id"),
    (r"get_group_id", "get_global_id"),
    (r"get_global_size", "get_local_size"),
    (r"get_local_size", "get_global_size"),
]

# A longer array changes no behaviour, so sizes in declarations stay unchanged, like comments.
_UNCHANGED = re.compile(r"//.*|__local .*|(?:float\d*|int) \w+(?:\[\d+\])+")


_DECLARATION = r"\s*(?:for \()?(?:__global |const )*(?:int|uint|float\d*|bool|UNIT_TYPE)\b"
_STATEMENT = re.compile(rf"(?!{_DECLARATION})\s*(?!for|if|else|#|barrier)(\w.*;)$")
_INITIALIZER = re.compile(r"\w+ = (?!\{)(.+?)(?=, \w+ = |;)")
_CONDITIONS = re.compile(r"\s*(?:if \(|for \([^;]*; (.*); )(.*)\)(?: \{)?$")


class Mutant(NamedTuple):
    line_index: int
    line: str  # as changed
    source: str


def generate_mutants(source):
    lines = source.split("\n")
    for index, line in enumerate(lines):
        code = _UNCHANGED.sub(lambda match: "\0" * len(match[0]), line)
        for pattern, replacement in CHANGES:
            for match in re.finditer(pattern, code):
                changed = line[: match.start()] + match.expand(replacement) + line[match.end() :]
                yield Mutant(
                    index, changed, "\n".join([*lines[:index], changed, *lines[index + 1 :]])
                )


def merge_mutants(source, mutants):
    """Return one kernel that holds most of `mutants`, and their indices: a build is expensive.

    Its first parameter, `mutant`, selects one by index. With -1 it acts as `source`.
    """
    lines, merged_indices = source.split("\n"), set()
    body_start = source.count("\n", 0, source.index("__kernel")) + 1
    for line_index, line in list(enumerate(lines))[body_start:]:
        for start, end in sorted(_find_replaceable_spans(line), reverse=True):
            before, text, after = line[:start], line[start:end], line[end:]
            is_statement = text.endswith(";")
            for index, (changed_index, changed, _) in enumerate(mutants):
                is_inside = changed.startswith(before) and changed.endswith(after)
                if changed_index == line_index and is_inside and index not in merged_indices:
                    merged_indices.add(index)
                    variant = changed[start : len(changed) - len(after)]
                    if is_statement:
                        text = f"{{ if (mutant == {index}) {variant} else {text} }}"
                    else:
                        text = f"(mutant == {index} ? ({variant}) : ({text}))"
            lines[line_index] = lines[line_index][:start] + text + lines[line_index][end:]
    merged = re.sub(r"__kernel void \w+\(", r"\g<0>int mutant, ", "\n".join(lines))
    return merged, merged_indices


def _find_replaceable_spans(line):
    """Yield the (start, end) of a whole statement, or of each full expression."""
    if match := _STATEMENT.match(line):
        yield match.span(1)
    if match := _CONDITIONS.match(line):
        yield from (match.span(group) for group in (1, 2) if match[group])
    if re.match(_DECLARATION, line):
        yield from (match.span(1) for match in _INITIALIZER.finditer(line))


def make_serial(source):
    """Return a kernel without barriers, changed so that work-item 0 does the work of all."""
    start = source.index("{", source.index("__kernel")) + 1
    body = re.sub(r"get_global_id\((\d)\)", r"id\1", source[start : source.rindex("}")])
    body = body.replace("get_local_id(0)", "(id0 % get_local_size(0))")
    body = body.replace("get_group_id(0)", "(id0 / get_local_size(0))")
    loops = "".join(f"for (int id{d} = 0; id{d} < get_global_size({d}); id{d}++)" for d in range(3))
    guard = "if (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0)"
    return f"{source[:start]} {guard} {loops} {{ {body} }} }}"
