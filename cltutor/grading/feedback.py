"""Describe a wrong result, and find its cause. A cause is offered only if the runs show it."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from cltutor.grading.runs import Comparison, Run
from cltutor.tracer.hints.faults import explain_missing_dimension
from cltutor.tracer.hints.source_text import blank_comments, find_comments


def describe_mismatch(run: Run, mismatch: Comparison) -> str:
    expected, actual = mismatch.describe_values()
    claim = f"`{mismatch.name}{list(mismatch.index)}` should be {expected}"
    writes = _select_element_accesses(run, mismatch)
    writes = writes[writes["write"]]
    if not len(writes):
        outcome = "no work-item wrote it" if run.trace.is_complete else f"it is {actual}"
        return f"{claim}, but {outcome}."
    if writes["atomic"].any():  # the log is not in the order in which they took effect
        return f"{claim}, but it is {actual} after the atomic updates on line {writes['line'][-1]}."
    launch = run.case.launches[launch_index := writes["launch"][-1]]
    ids = tuple(map(int, np.unravel_index(writes["item"][-1], launch.global_size, order="F")))
    item = str(ids if len(ids) > 1 else ids[0])
    if len(run.case.launches) > 1:
        item += f" of launch {launch_index} (`{launch.kernel_name}`)"
    return f"{claim}, but work-item {item} wrote {actual} on line {writes['line'][-1]}."


def explain_mismatch(run: Run, mismatch: Comparison, run_all: Callable[[], Sequence[Run]]) -> str:
    """Return the cause, or "". `run_all` runs every case, to confirm what this one suggests."""
    if mismatch.name not in run.case.outputs:
        return f"`{mismatch.name}` is an input. Other layers may still need it: leave it as it is."
    dimension_count = max(len(launch.global_size) for launch in run.case.launches)
    if cause := explain_missing_dimension(run.source, dimension_count):
        return cause
    if run.trace.is_complete and not run.select_accesses(mismatch.name)["write"].any():
        if _is_stored_in_comment(run, mismatch):
            return f"The store to `{mismatch.name}` is inside a comment, so it never runs."
        if not any(other.select_accesses(None)["write"].any() for other in run_all()):
            return f"Nothing is stored in `{mismatch.name}` at all."

    def confirm_cause(is_consistent: Callable[[Comparison], bool]) -> bool:
        runs = (other for other in run_all() if mismatch.name in other.case.outputs)
        return is_consistent(mismatch) and all(
            is_consistent(other.compare_buffer(mismatch.name)) for other in runs
        )

    for explanation in mismatch.output.mistakes:
        if confirm_cause(lambda comparison: _fits_mistake(comparison, explanation)):  # noqa: B023
            return explanation
    if run.trace.is_complete and (cause := _explain_from_accesses(run, mismatch)):
        return cause
    if mismatch.actual.dtype.kind not in "iuf":
        return ""
    if not np.isfinite(mismatch.actual[mismatch.index]):
        return _explain_non_finite(blank_comments(run.source))
    if confirm_cause(_is_permutation):
        return "The values are right but in the wrong order. Check the index arithmetic."
    if confirm_cause(_is_truncation):
        return "The fractions are lost. A value has passed through an integer."
    return _explain_wrong_address(run, mismatch)


def _select_element_accesses(run: Run, mismatch: Comparison) -> np.ndarray:
    rows = run.select_accesses(mismatch.name)
    return rows[rows["index"] == mismatch.address]


def _is_stored_in_comment(run: Run, mismatch: Comparison) -> bool:
    names = "|".join(run.get_parameter_names(mismatch.name))
    store = rf"\b(?:{names})\s*\[.*\]\s*[-+*/]?=(?!.*\.\.\.).*;"
    source = run.source
    is_commented = any(re.search(store, comment) for comment in find_comments(source))
    return is_commented and not re.search(store, blank_comments(source))


def _fits_mistake(comparison: Comparison, explanation: str) -> bool:
    output = comparison.output
    if explanation not in output.mistakes:
        return True
    return not output.find_differences(comparison.actual, output.mistakes[explanation]).any()


def _is_permutation(comparison: Comparison) -> bool:
    actual, expected = np.sort(comparison.actual, None), np.sort(comparison.output.expected, None)
    return not comparison.output.find_differences(actual, expected).any()


def _is_truncation(comparison: Comparison) -> bool:
    truncated = np.trunc(comparison.output.expected)
    return not comparison.output.find_differences(comparison.actual, truncated).any()


def _explain_from_accesses(run: Run, mismatch: Comparison) -> str:
    rows = _select_element_accesses(run, mismatch)
    if not rows["write"].any():
        return "A guard or a loop stops too early, or the result has gone to another address."
    if mismatch.output.is_poisoned and not rows["write"][0]:
        return "The output is read before it is set, as `+=` does. It starts as junk, not as zero."
    return ""


def _explain_non_finite(code: str) -> str:
    if re.search(r"\b(?:\w+_)?exp\s*\(", code):
        return "A value overflowed, as exp does above 88, or something was divided by zero."
    return ""


def _explain_wrong_address(run: Run, mismatch: Comparison) -> str:
    """Float inputs are distinct, so a copied value tells where it came from."""
    writers = _select_element_accesses(run, mismatch)
    values = mismatch.actual[mismatch.index], mismatch.output.expected[mismatch.index]
    for name, array in run.case.arrays.items():
        if array.dtype.kind != "f":
            continue
        actual, expected = (np.flatnonzero(array == value) for value in values)
        rows = run.select_accesses(name)
        rows = rows[np.isin(rows["launch"], writers["launch"][-1:])]
        read = rows["index"][~rows["write"] & np.isin(rows["item"], writers["item"])]
        if len(actual) == len(expected) == 1 and actual[0] in read and expected[0] not in read:
            return (
                f"The address that is read is wrong: that value is `{name}[{actual[0]}]`, "
                f"and the right one is `{name}[{expected[0]}]`."
            )
    return ""
