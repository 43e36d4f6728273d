"""Explain missing synchronization: divergent barriers, and copies that are never waited for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cltutor.tracer import records
from cltutor.tracer.analysis.evidence import Evidence
from cltutor.tracer.analysis.findings import Fault, FaultCause, FaultKind
from cltutor.tracer.analysis.logs import Log
from cltutor.tracer.records import Check


def explain_divergence(evidence: Evidence) -> list[Fault]:
    """Return the first divergence, if there is one."""
    findings, log = evidence.get_findings(Check.DIVERGENCE), evidence.log
    if not findings:
        return list(_explain_sub_group_divergence(evidence))
    finding, barriers = findings[0], evidence.program.barriers
    if not finding.other:
        line = barriers[min(finding.offset, len(barriers)) - 1].line
        position = f" on line {finding.line}" if finding.line else ""
        text = (
            f"and others of its group take different branches{position}, so only some reach this "
            "barrier. All of a group must reach a barrier, or none"
        )
        event = replace(finding, line=line)
        return [evidence.make_fault(FaultKind.BARRIER, FaultCause.DIVERGENCE, event, text)]
    other_item = int(log.get_group_items(log.group_of(finding.item))[finding.other - 1])

    def rank_suspect(arrival: tuple[int, int]) -> tuple[int, int]:
        """Of the two barriers, the one under more conditions is the likelier mistake."""
        barrier_id = arrival[1]
        return (-barriers[barrier_id - 1].depth, barrier_id) if barrier_id else (1, 0)

    arrivals = [(finding.item, finding.offset), (other_item, finding.size)]
    (item, barrier_id), (other_item, other_id) = sorted(arrivals, key=rank_suspect)
    line, other = barriers[barrier_id - 1].line, f"{log.format_item(other_item)} of the same group"
    count, other_count = (_count_arrivals(log, i, barrier_id) for i in (item, other_item))
    if count > other_count == 0 and not log.is_truncated:
        contrast = f", but {other} never does"
    elif other_id == 0:
        contrast = f" again, but {other} has finished" if other_count else f", but {other} ends"
    elif barriers[other_id - 1].line == line:
        contrast = f" while {other} waits in another call of it"
    else:
        contrast = f" while {other} waits at another, on line {barriers[other_id - 1].line}"
    text = f"reaches this barrier{contrast}. All of a group must reach a barrier, or none"
    event = replace(finding, item=item, line=line)
    fault = evidence.make_fault(FaultKind.BARRIER, FaultCause.DIVERGENCE, event, text)
    return [replace(fault, items=(item, other_item))]


def _count_arrivals(log: Log, item: int, barrier_id: int) -> int:
    locations = log.records["location"][log.get_item_rows(item)]
    return int(np.count_nonzero(locations == barrier_id << 8 | records.BARRIER))


def _explain_sub_group_divergence(evidence: Evidence) -> Iterator[Fault]:
    for finding, _ in evidence.group_findings(Check.SUB_GROUP_DIVERGENCE):
        text = (
            f"reaches this sub-group function, but only {finding.other} of the {finding.size} in "
            "its sub-group do. All of a sub-group must reach it, or none"
        )
        yield evidence.make_fault(FaultKind.BARRIER, FaultCause.DIVERGENCE, finding, text)


def explain_unwaited_copies(evidence: Evidence) -> list[Fault]:
    faults = []
    for finding, count in evidence.group_findings(Check.UNWAITED_COPY):
        problem = "never waits for it"
        if finding.buffer:
            access = f"{finding.verb} {finding.format_element()} on line {finding.other}"
            problem = f"{access} with no wait between"
        text = (
            f"starts this asynchronous copy and {problem}{evidence.format_others(count)}. Pass its "
            "event to wait_group_events before the data is used"
        )
        fault = evidence.make_fault(FaultKind.BARRIER, FaultCause.UNWAITED_COPY, finding, text)
        faults.append(replace(fault, lines=tuple(sorted({finding.line, finding.other} - {0}))))
    return faults
