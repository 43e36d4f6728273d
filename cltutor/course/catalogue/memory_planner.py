"""Lesson 19: the learner writes a memory planner, which is graded for safety and for size."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from cltutor.core.errors import Error
from cltutor.course import digits
from cltutor.course.arena import (
    ArenaProblem,
    Lifetime,
    check_offsets,
    compute_arena_size,
    compute_peak_bytes,
    find_conflict,
)
from cltutor.grading.python_exercises import JudgedFunction, describe_exception, load_function
from cltutor.grading.registry import exercises
from cltutor.grading.verdicts import Status, Verdict

type Planner = Callable[[list[Lifetime]], object]

MAX_PEAK_RATIO = 1.25  # of the arena's size to the peak of live bytes
MAX_LISTED_BUFFERS = 8
GENERATED_COUNTS = (4, 5, 6, 6, 8, 8, 12, 20, 40, 60)  # buffers in each generated case

TASK = "Return a list with the offset of each buffer, in bytes from the start of the arena."

HEADER = f'''\
def plan_arena(buffers):
    """{TASK}

    A buffer has a .size in bytes, and is live from launch .first to launch .last, inclusive.
    Budget: the arena is at most {MAX_PEAK_RATIO} times the peak of live bytes.
    """
'''

SOLUTION = """\
    offsets = {}  # by index, for the buffers placed so far
    for index in sorted(range(len(buffers)), key=lambda i: -buffers[i].size):
        buffer, offset = buffers[index], 0
        for other_index in sorted(offsets, key=offsets.get):  # from the lowest offset up
            other, start = buffers[other_index], offsets[other_index]
            is_live_too = other.first <= buffer.last and buffer.first <= other.last
            if is_live_too and start < offset + buffer.size:
                offset = max(offset, start + other.size)
        offsets[index] = offset
    return [offsets[index] for index in range(len(buffers))]
"""

SMALL_CASES = (  # each buffer is (size, first, last)
    [(16, 0, 0)],
    [(32, 0, 1), (16, 1, 2)],
    [(16, 0, 1), (32, 1, 2)],
    [(16, 0, 1), (16, 1, 2), (16, 2, 3), (16, 3, 4)],
    [(30, 0, 1), (40, 1, 2), (50, 2, 3), (30, 3, 4)],
    [(40, 0, 3), (60, 1, 2), (50, 2, 3), (20, 3, 4)],
    [(10, 0, 5), (30, 1, 2), (20, 2, 3), (30, 3, 4)],
    [(64, 0, 1), (16, 1, 3), (16, 2, 3), (16, 3, 4), (16, 3, 4), (16, 3, 4)],
)


def generate_lifetimes(count: int, seed: int) -> list[Lifetime]:
    """Return a chain of `count` buffers, some of which are read again much later."""
    rng = np.random.default_rng(seed)
    sizes = (16 * rng.integers(1, 5, count) * 2 ** rng.integers(0, 4, count)).tolist()
    spans = np.where(rng.random(count) < 0.3, rng.integers(2, 7, count), 1).tolist()
    return [Lifetime(sizes[index], index, index + spans[index]) for index in range(count)]


@cache
def _list_reader_lifetimes() -> list[Lifetime]:
    return ArenaProblem(digits.load_network(), digits.render_line("2048 17")).buffers


def _generate_cases() -> Iterator[tuple[str, list[Lifetime]]]:
    cases = [[Lifetime(*buffer) for buffer in case] for case in SMALL_CASES]
    cases += [generate_lifetimes(count, seed) for seed, count in enumerate(GENERATED_COUNTS)]
    for buffers in cases:
        yield f"a case of {len(buffers)} buffer{'s' * (len(buffers) > 1)}", buffers
    yield "the digit reader", _list_reader_lifetimes()


def _format_buffers(buffers: list[Lifetime], offsets: list[int], indices: Sequence[int]) -> str:
    lines = [
        f"buffers[{i}]: size {buffers[i].size:,}, launches {buffers[i].first} to {buffers[i].last}"
        + (f", at bytes {offsets[i]:,} to {offsets[i] + buffers[i].size - 1:,}" if offsets else "")
        for i in indices[:MAX_LISTED_BUFFERS]
    ]
    omitted_count = len(indices) - len(lines)
    return "\n".join(lines + [f"and {omitted_count} more"] * bool(omitted_count))


def _explain_order(buffers: list[Lifetime], offsets: list[int], limit: int) -> str:
    """Return a cause if `offsets` would pass for `buffers` sorted by size, and else ""."""
    by_size = sorted(buffers, key=lambda buffer: -buffer.size)
    if find_conflict(by_size, offsets) or compute_arena_size(by_size, offsets) > limit:
        return ""
    return "The offsets are sorted by size. Return them in the order of `buffers`."


def _explain_conflict(buffers: list[Lifetime], offsets: list[int], i: int, j: int) -> str:
    if len(buffers) == 2:  # these cases come first, and their lifetimes share only one launch
        return "`last` is inclusive: a launch still reads its input while it writes its output."
    if offsets[i] != offsets[j]:
        return (
            "A buffer must fit whole into its gap. Check its end, as well as its start, and never "
            "let its offset move back down while it passes the other buffers."
        )
    return ""


def _judge_case(plan_arena: Planner, label: str, buffers: list[Lifetime]) -> Verdict | None:
    """Return the failure, if there is one."""
    indices, is_returned = range(len(buffers)), False
    try:
        result = plan_arena(list(buffers))
        is_returned = True
        offsets = check_offsets(buffers, result)
    except Exception as error:
        listing = _format_buffers(buffers, [], indices)
        if is_returned and isinstance(error, Error):
            return Verdict(Status.FAILED, f"For {label}, {error}.", quoted=listing)
        quoted = f"{listing}\n{describe_exception(error)}"
        return Verdict(Status.FAILED, f"It raised an error for {label}.", quoted=quoted)
    # The reader's buffers depend on the device, so the solution's size is always within the limit.
    reference = compute_arena_size(buffers, load_function(HEADER + SOLUTION, "plan_arena")(buffers))
    size, peak = compute_arena_size(buffers, offsets), compute_peak_bytes(buffers)
    limit = max(int(MAX_PEAK_RATIO * peak), reference)
    if pair := find_conflict(buffers, offsets):
        message = f"In {label}, two buffers share memory while both are live."
        cause = _explain_order(buffers, offsets, limit) or _explain_conflict(
            buffers, offsets, *pair
        )
        return Verdict(Status.FAILED, message, cause, _format_buffers(buffers, offsets, pair))
    if size <= limit:
        return None
    message = (
        f"The plan for {label} is safe, but its arena has {size:,} bytes. "
        f"At most {peak:,} are live at once, and the budget is {limit:,}."
    )
    cause = _explain_order(buffers, offsets, limit) or (
        "No memory is reused. Two buffers may overlap if one is dead before the other is written."
        if size >= sum(buffer.size for buffer in buffers)
        else "Gaps stay unused. Place the largest first, each at the lowest offset that fits."
    )
    return Verdict(Status.FAILED, message, cause, _format_buffers(buffers, offsets, indices))


def judge_planner(plan_arena: Planner) -> Verdict:
    case_count = 0
    for label, buffers in _generate_cases():
        if (failure := _judge_case(plan_arena, label, buffers)) is not None:
            return failure
        case_count += 1
    message = f"Safe and within the budget in all {case_count} cases, the digit reader among them."
    return Verdict(Status.PASSED, message)


exercises.add(
    JudgedFunction(
        name="plan_arena",
        lesson=19,
        idea="Buffers that are never live together can share memory",
        task=TASK,
        hints=(
            "Place one buffer at a time, the largest first. Keep each offset under its index.",
            "Only the placed buffers that are live at the same time matter: those with "
            "`other.first <= buffer.last and buffer.first <= other.last`.",
            "Start at offset 0, and visit those from the lowest offset up. Whenever one is in the "
            "way, move to its end.",
        ),
        starter=HEADER + "    # Your lines.\n    return ...\n",
        solution=HEADER + SOLUTION,
        judge=judge_planner,
    )
)
