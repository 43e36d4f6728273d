"""No wrong mutant of a solution passes.

A mutant that passes needs an argument below for why it is right. Then Oclgrind, which shares
nothing with the tracer, must find it faultless and equal to NumPy, also on sizes it has not met.
"""

import copy
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from answers import KERNEL_EXERCISES
from mutants import LOOP_BOUND, generate_mutants, make_serial, merge_mutants

import cltutor as ct
from cltutor.grading.case_runner import CaseRunner
from cltutor.grading.kernel_exercises import FIXED_SEED
from cltutor.grading.runs import build_kernels
from cltutor.grading.verdicts import Status, Verdict
from cltutor.tracer.program import LocalMemory

QUICK = ["guarded_relu", "share_tile"]  # these are in the default run

ONE_GROUP = "There is one group along this dimension, so local and global are the same."
ONE_ROW = "A group has one work-item along this dimension, so its id is the global id."
LARGER_SHARE = "Shares of any size from H / items up are disjoint and cover H; min() ends the last."
FIRST_CORRECTION = "The first visible score's correction is exp(-INFINITY), which is zero."
EQUIVALENT = {
    "slice_length": {"step[i] >= 0": "A step is never zero."},
    "apply_masks": {"step[axis] >= 0": "A step is never zero."},
    "reverse_in_place": {"i <= mirror": "The middle element's only owner swaps it with itself."},
    "prefix_sum": {
        "stride <= size": "In the extra round place < stride for all, so each adds zero.",
        "get_global_size": "Likewise: every extra round has a stride of at least the group's size.",
    },
    "tiled_matmul": {
        "start <= K": "The extra round multiplies two tiles of zeros.",
        "start + x] : (0.0f + 1)": "Past K it meets a zero of tile_b; past M nothing is stored.",
        "column] : (0.0f + 1)": "Past K it meets a zero of tile_a; past N nothing is stored.",
    },
    "tiled_transpose": {"top = 32 * get_group_id(1)": ONE_ROW},
    "rotated_transpose": {"top = 32 * get_group_id(1)": ONE_ROW},
    "recurrent_loop": {
        "unit = get_global_id(0)": ONE_GROUP,
        "b = get_group_id(1)": "The task gives each sequence a group of its own.",
    },
    "bug_skipped_tail": {
        "get_global_size": ONE_GROUP,
        "get_global_id": ONE_GROUP,
        "items + 1) / items": LARGER_SHARE,
        "(H + items) / items": LARGER_SHARE,
    },
    "bug_timeloop_race": {"unit = get_global_id(0)": "Only group 0 gets this far."},
    "online_softmax": {"total = (0.0f + 1)": FIRST_CORRECTION},
    "online_attention": {
        "total = (0.0f + 1)": FIRST_CORRECTION,
        "sums[d] = (0.0f + 1)": FIRST_CORRECTION,
        "product = (0.0f + 1)": "Adding one number to every score leaves the softmax unchanged.",
    },
}

needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="no Oclgrind")


def generate_cases(exercise):
    """The graded cases with new values, and the example with each size larger."""
    yield from exercise.make_cases(seed=1)
    for name, size in exercise.case().sizes.items():
        if type(size) is int and not name.endswith("_mask"):
            for larger in (size + 1, size + 3, size + 7, 4 * size):
                yield exercise.case(**{name: larger})


def encode_arguments(case):
    """Local memory becomes as many bytes, which need no cltutor to unpickle."""
    return {
        name: bytes(value.size) if isinstance(value, LocalMemory) else value
        for name, value in case.arguments.items()
    }


def is_accepted_by_oclgrind(exercise, source):
    cases = list(generate_cases(exercise))
    jobs = [(source, c.defines, encode_arguments(c), [*map(vars, c.launches)]) for c in cases]
    script = Path(__file__).with_name("run_in_oclgrind.py")
    command = ["oclgrind", "--data-races", "--uniform-writes", sys.executable, script]
    process = subprocess.run(command, input=pickle.dumps(jobs), capture_output=True, check=True)
    results = (
        np.allclose(values[name], expected, atol=1e-4)
        for case, values in zip(cases, pickle.loads(process.stdout), strict=True)
        for name, expected in case.expected.items()
    )
    return all(results) and b"At line" not in process.stderr


def parametrize_names(names):
    marked = [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in names]
    return pytest.mark.parametrize("name", marked)


def select_mutant(case, index):
    selected = copy.copy(case)
    selected.launches = tuple(map(copy.copy, case.launches))
    for launch in selected.launches:
        launch.arguments = {"mutant": index} | launch.arguments
    return selected


@parametrize_names(KERNEL_EXERCISES)
def test_only_equivalent_mutants_pass(name):
    exercise, equivalent = ct.exercises[name], EQUIVALENT.get(name, {})
    mutants = list(generate_mutants(exercise.solution))
    if name.startswith("bug_"):  # their loops are given, so their cases need not be long
        mutants = [mutant for mutant in mutants if LOOP_BOUND not in mutant.line]
    assert mutants
    merged, merged_indices = merge_mutants(exercise.solution, mutants)
    runner, cases = CaseRunner(merged, name, []), exercise.make_cases(FIXED_SEED)

    def grade_merged(index):
        selected = (select_mutant(case, index) for case in cases)
        return runner.judge_cases(selected, Verdict(Status.PASSED, ""))

    assert grade_merged(-1).passed
    survivors = []
    for index, (_, line, source) in enumerate(mutants):
        if index in merged_indices and not grade_merged(index).passed:
            continue
        verdict = exercise.grade(source)
        if verdict.passed:
            survivors.append(line)
        elif verdict.trace is None:  # it must have failed as it ran, not because it is invalid
            build_kernels(source, name, exercise.case())
    assert survivors == [m.line for m in mutants if any(text in m.line for text in equivalent)]
    assert len(survivors) == len(equivalent)


@parametrize_names(
    name
    for name in KERNEL_EXERCISES
    if "barrier" not in ct.exercises[name].solution
    and ct.exercises[name].solution.count("__kernel") == 1
    and name != "read_element"
)
def test_a_serial_kernel_exceeds_a_budget(name):
    exercise = ct.exercises[name]
    verdict = exercise.grade(make_serial(exercise.solution))
    assert verdict.status == "failed"
    assert verdict.message.startswith("The result is right, but the kernel has a work-item")


@pytest.mark.slow
@needs_oclgrind
@pytest.mark.parametrize("name", EQUIVALENT)
def test_oclgrind_agrees_that_they_are_equivalent(name):
    exercise = ct.exercises[name]
    for _, line, source in generate_mutants(exercise.solution):
        if any(change in line for change in EQUIVALENT[name]):
            assert is_accepted_by_oclgrind(exercise, source), line


@pytest.mark.slow
@needs_oclgrind
def test_oclgrind_rejects_wrong_kernels():
    exercise = ct.exercises["tiled_matmul"]
    racing = "".join(exercise.solution.rsplit("barrier(CLK_LOCAL_MEM_FENCE);", 1))
    assert not is_accepted_by_oclgrind(exercise, racing)
    assert not is_accepted_by_oclgrind(exercise, exercise.solution.replace("sum +=", "sum -="))
