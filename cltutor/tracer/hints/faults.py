"""Explain a fault from its fields and from the accesses around it."""

import re

import numpy as np

from cltutor.tracer.analysis.findings import Fault, FaultCause, FaultKind
from cltutor.tracer.analysis.traces import Trace
from cltutor.tracer.hints.source_text import blank_comments

_FIXED_CAUSES = {
    FaultCause.BEFORE_START: (
        "An index has gone below zero. C does not count from the end, and `%` keeps the sign."
    ),
    FaultCause.INNER_INDEX: "An index runs past its own axis. Are the two indices swapped?",
    FaultCause.NEXT_ITERATION: (
        "The next pass of the loop changes an element that is still in use. "
        "End each pass with a barrier."
    ),
    FaultCause.WRONG_FENCE: (
        "The barrier has the wrong flag: LOCAL is for local memory, and GLOBAL for buffers."
    ),
    FaultCause.DIVERGENCE: (
        "A barrier is inside an `if` or a loop, or after a `return`, "
        "that only some work-items take."
    ),
}


def explain_fault(trace: Trace) -> str:
    """Return the likely cause of the first fault of `trace`, or ""."""
    if not trace.faults:
        return ""
    fault = trace.faults[0]
    if fault.cause in _FIXED_CAUSES:
        return _FIXED_CAUSES[fault.cause]
    if fault.cause == FaultCause.PAST_END:
        return _explain_overrun(trace, fault)
    if fault.kind == FaultKind.UNINITIALIZED:
        return _explain_unwritten_read(trace, fault)
    if fault.cause in (FaultCause.NO_BARRIER, FaultCause.DIFFERENT_GROUPS):
        return _explain_race(trace, fault)
    return ""


def explain_missing_dimension(source: str, dimension_count: int) -> str:
    """Return the cause if `source` asks for an id in a dimension that the launch lacks."""
    for call in re.finditer(
        r"get_(?:global|local|group)_id\s*\(\s*(\d)\s*\)", blank_comments(source)
    ):
        if int(call[1]) >= dimension_count:
            return (
                f"`{call[0]}` is always 0, because the launch has no dimension {call[1]}. "
                "The first dimension is 0."
            )
    return ""


def _select_accesses(trace: Trace, fault: Fault) -> np.ndarray:
    """Return the logged accesses to the fault's buffer."""
    rows = trace.accesses
    return rows[(rows["launch"] == fault.launch) & (rows["buffer"] == fault.buffer)]


def _explain_overrun(trace: Trace, fault: Fault) -> str:
    launch, item = trace.launches[fault.launch], fault.items[0]
    if fault.element_count > 1:
        return (
            "A vector lies past the end. `vload` and `vstore` count whole vectors, not floats, "
            "and a tail has to move one element at a time."
        )
    is_own_index = len(launch.global_size) == 1 and fault.index == item
    if is_own_index and fault.space == "local" and item >= launch.local_size[0]:
        return "The index is a global id, but each group has its own array. Use the local id."
    if is_own_index and fault.space == "global":
        return "The launch has more work-items than elements. A guard is missing or off by one."
    if fault.space == "private":
        return (
            f"The index is too large, or `{fault.buffer}` is too short for these sizes. "
            "A private array cannot grow with an argument."
        )
    return "The index is too large. Check its arithmetic, and any guard or loop bound above it."


def _explain_unwritten_read(trace: Trace, fault: Fault) -> str:
    if fault.space != "local":
        return (
            f"`{fault.buffer}` is read before it is set. A variable does not start at zero: "
            "give it a value first."
        )
    launch, rows = trace.launches[fault.launch], _select_accesses(trace, fault)
    rows = rows[launch.group_of(rows["item"]) == launch.group_of(fault.items[0])]
    if not len(rows) or fault.index is None:
        return ""
    written = np.unique(rows["index"][rows["write"]])
    if not len(written):
        return f"This group stores nothing in `{fault.buffer}` at all."
    format_element = launch.buffers[str(fault.buffer)].format_element
    if fault.index in written:
        return f"`{format_element(fault.index)}` is stored only after it has been read."
    first, last = (f"`{format_element(int(index))}`" for index in written[[0, -1]])
    stored = first if len(written) == 1 else f"{len(written)} elements, from {first} to {last}"
    return (
        f"This group stores only {stored}, and never `{format_element(fault.index)}`. "
        "Compare the index that is read with the index that is written."
    )


def _explain_race(trace: Trace, fault: Fault) -> str:
    launch, rows = trace.launches[fault.launch], _select_accesses(trace, fault)
    rows = rows[rows["index"] == fault.index]
    writers = np.unique(rows["item"][rows["write"]])
    is_same_group = fault.cause == FaultCause.NO_BARRIER
    if fault.space == "local":
        writers = writers[launch.group_of(writers) == launch.group_of(fault.items[0])]
    if len(writers) < 2 and not (fault.write and fault.other_write):
        if is_same_group:
            return "One work-item reads what another writes. If it should, a barrier is missing."
        return (
            "One group uses an element that another is changing. No barrier reaches across groups."
        )
    if cause := explain_missing_dimension(launch.source, len(launch.global_size)):
        return cause
    if np.isin(rows["item"][~rows["write"]], writers).any():
        return (
            "Several work-items change one element. Give it one owner; or, if they must all add "
            "to it, use an atomic."
        )
    has_one_local_id = len(writers) > 1 and len(np.unique(launch.get_local_id(writers))) == 1
    if has_one_local_id and "get_local_id" in blank_comments(launch.source):
        return "Different groups write one element. Is a local id standing in for a global id?"
    return "Several work-items write one element. Each needs its own index, made from its ids."
