"""The course's kernel exercises: right answers pass, and wrong ones fail with a true cause."""

import re
from base64 import b64decode

import numpy as np
import pytest
from answers import KERNEL_EXERCISES, edit_solution, fill_starter, grade_answer

import cltutor as ct
from cltutor.core.jit import format_literal
from cltutor.course import gemm_benchmark, ladder
from cltutor.grading.case_runner import CaseRunner
from cltutor.grading.verdicts import Status, Verdict


@pytest.mark.parametrize("name", ct.exercises)
def test_the_solution_passes_and_the_starter_fails(name):
    exercise = ct.exercises[name]
    verdict = exercise.grade(exercise.solution)
    assert verdict.passed, verdict
    assert verdict.warnings == ()
    verdict = exercise.grade(exercise.starter)
    assert verdict.status == "failed"
    assert verdict.trace or exercise.kind != "kernel" or name == "optional_states"  # it has run
    assert "Hint 1" in verdict._repr_html_()
    assert ct.check(name, exercise.starter).status == "not yet"


def test_the_course_is_complete():
    ideas = [ct.exercises[name].idea for name in KERNEL_EXERCISES]
    assert len(set(ideas)) == len(ideas) >= 80
    assert {ct.exercises[name].lesson for name in KERNEL_EXERCISES} == set(range(1, 24))
    assert all(exercise.task and exercise.idea for exercise in ct.exercises.values())


@pytest.mark.parametrize("name", [name for name in KERNEL_EXERCISES if name.startswith("bug_")])
def test_a_bug_shows_in_its_example(name):
    exercise = ct.exercises[name]
    trace = exercise.trace(exercise.starter)
    matches = [
        np.allclose(trace.result[n], v, atol=1e-3) for n, v in exercise.case().expected.items()
    ]
    assert trace.faults or not all(matches)


def test_a_starter_is_untouched_whatever_its_spacing_and_comments(monkeypatch):
    monkeypatch.setattr(CaseRunner, "judge_cases", None)  # nothing may be built
    source = "\ufeff// größer\r\n" + ct.exercises["add_bias"].starter.replace("\n", " \r\n")
    assert ct.check("add_bias", source).status == "not yet"


@pytest.mark.parametrize(
    ("name", "old", "new", "is_code"),
    [
        ("read_element", "memory[...]", "memory[b * F * Y * X + x]", True),
        ("add_bias", "Your lines.", "Your lines. out[0] = x[0] + bias[0];", True),
        ("add_bias", "Your lines.", "To do: ask about this (tomorrow).", False),
    ],
)
def test_an_answer_inside_a_comment_is_named(name, old, new, is_code):
    verdict = ct.check(name, ct.exercises[name].starter.replace(old, new))
    assert verdict.status == Status.NOT_YET
    assert ("inside a comment" in verdict.message) == is_code


RIGHT_ANSWERS = {
    "squared in two steps": edit_solution(
        "square_all", "out[i] = x[i] * x[i];", "{ out[i] = x[i]; out[i] *= x[i]; }"
    ),
    "renamed, with the old signature in a comment": edit_solution(
        "add_vectors",
        "__kernel void add_vectors",
        "/*\n__kernel void add_vectors(\n*/ kernel void f",
    ),
    "accumulated in the output": fill_starter(
        "window_mean", "out[i] = 0; for (int k = 0; k < WINDOW; k++) out[i] += x[i + k] / WINDOW;"
    ),
    "from the lowest float": edit_solution("max_pool", "-INFINITY", "-FLT_MAX"),
    "sigmoid through tanh": fill_starter(
        "sigmoid_gate", "out[i] = value[i] * (1 + tanh(gate[i] / 2)) / 2;"
    ),
    "x read twice for each vector": edit_solution(
        "gemm_vector", "x[row * K + k] *", "(x[row * K + k] + x[row * K + k]) / 2 *"
    ),
    "one work-item fills the padding": edit_solution(
        "to_blocks",
        "output[destination] = f < F ? input[f * pixels + pixel] : 0.0f;",
        "if (f < F) output[destination] = input[f * pixels + pixel];"
        "if (f == F) for (int k = 0; k < 16 - F % 16; k++) output[destination + k] = 0;",
    ),
    "renamed, with vector pointers": (
        "scale_by_fours",
        "kernel void scale(global float4* p, global float4* q, float k)"
        "{ size_t i = get_global_id(0); *(q + i) = p[i] * k; }",
    ),
    "beside another kernel, with CRLF": (
        "add_vectors",
        ("__kernel void unused(void) {}\n" + ct.exercises["add_vectors"].solution).replace(
            "\n", "\r\n"
        ),
    ),
    "in blocks, not interleaved": fill_starter(
        "square_all",
        "int each = n / get_global_size(0) + 1, k = get_global_id(0) * each;"
        "while (each-- && k < n) { out[k] = pown(x[k], 2); k++; }",
    ),
    "native functions": fill_starter(
        "sigmoid_gate", "out[i] = value[i] * native_recip(1 + native_exp(-gate[i]));"
    ),
    "neighbouring pairs": fill_starter(
        "group_sum",
        "for (int r = 1; r < size; r <<= 1) { barrier(CLK_LOCAL_MEM_FENCE);"
        "  if (place % (2 * r) == 0) tile[place] = tile[place] + tile[place + r]; }"
        "if (!place) sums[i / size] = *tile;",
    ),
    "local counts first": fill_starter(
        "histogram",
        "__local int own[4]; int p = get_local_id(0); own[p] = i < n ? values[i] : -1;"
        "barrier(CLK_LOCAL_MEM_FENCE);"
        "for (int k = 0; k < 4; k++) if (!p && own[k] >= 0) atomic_add(counts + own[k], 1);",
    ),
    "one work-item does it all": edit_solution(
        "bug_timeloop_race",
        *("get_group_id", "get_global_id"),
        *("get_local_size(0)", "1"),
        *("barrier(CLK_GLOBAL_MEM_FENCE);", ""),
    ),
}


@pytest.mark.parametrize("style", RIGHT_ANSWERS)
def test_any_correct_kernel_passes(style):
    verdict = grade_answer(*RIGHT_ANSWERS[style])
    assert verdict.passed, verdict


INDEX = "int i = get_global_id(0);"
WRONG_ANSWERS = {
    "Is a local id standing in": edit_solution("guarded_relu", "global_id", "local_id"),
    "A guard is missing": edit_solution("guarded_relu", "i < n", "1"),
    "stops too early": edit_solution("guarded_relu", "i < n", "i < 4 && i < n"),
    "read before it is set": edit_solution("add_vectors", "] = a", "] += a"),
    "is an input": edit_solution("add_vectors", "const ", "", "a[i] + b", "a[i] += b"),
    "passed through an integer": edit_solution("add_vectors", "a[i] + b[i]", "(int)(a[i] + b[i])"),
    "in the wrong order": edit_solution("to_yxfb", "output[destination]", "output[source]"),
    "that value is `memory[": edit_solution("read_element", "f * Y * X", "f * X"),
    "read in the order ifoz": edit_solution(
        "lstm_cell",
        "o = unit_gates[H]",
        "o = unit_gates[2 * H]",
        "f = unit_gates[2 * H]",
        "f = unit_gates[H]",
    ),
    "Use parentheses": edit_solution(
        "index_macro", "(y) * P##_Y_PITCH + (x)", "y * P##_Y_PITCH + x"
    ),
    "barrier is missing": edit_solution("share_tile", "barrier(CLK_LOCAL_MEM_FENCE);", ""),
    "only some work-items take": edit_solution(
        "group_sum", "barrier(", "if (place < 2 * stride) barrier("
    ),
    "never ends": fill_starter("square_all", "for (int i = 0; i < n; i += 0) {}"),
    "must all have one type": edit_solution("guarded_relu", "fmax(x[i], 0.0f)", "max(x[i], 0)"),
    "line 6": edit_solution("add_vectors", "}", "oops; }"),
    "no longer match": edit_solution("add_vectors", "* out", "* out, int n"),
    "name the one to grade": ("add_vectors", "kernel void a(void) {} kernel void b(void) {}"),
    "does not build": ("add_vectors", ""),
    # Habits from Python, and other beginners' mistakes
    "Replace it with your own code": fill_starter("read_element", "value[0] = memory[...];"),
    "takes one index": fill_starter("read_element", "value[0] = memory[b][f][y][x];"),
    "ignores all but the last": fill_starter("read_element", "value[0] = memory[b, f, y, x];"),
    "Index it": fill_starter("add_vectors", "out = a + b;"),
    "needs a type": fill_starter("add_vectors", "i = get_global_id(0); out[i] = a[i] + b[i];"),
    "cannot be written": fill_starter("add_vectors", INDEX + "a[i] = out[i];"),
    "as `&&`": fill_starter("guarded_relu", "if (i >= 0 and i < n) out[i] = x[i];"),
    "C has no `**`": fill_starter("square_all", "out[0] = x[0] ** 2;"),
    "both branches": fill_starter("leaky_or_not", "if (LEAKY) out[i] = SLOPE * x[i];"),
    "write `P##_OFFSET`": edit_solution("index_macro", "P##_OFFSET", "P_OFFSET"),
    "has no `sigmoid`": fill_starter("sigmoid_gate", "out[i] = sigmoid(gate[i]) * value[i];"),
    "takes a flag": fill_starter("share_tile", "barrier();"),
    "takes the address": fill_starter("histogram", "atomic_add(counts[values[i]], 1);"),
    "the vector type `float4`": fill_starter("scale_by_fours", "float v = vload4(i, x);"),
    "count whole vectors": fill_starter(
        "scale_by_fours", "vstore4(factor * vload4(4 * i, x), i, out);"
    ),
    "`s` is read before it is set": fill_starter("window_mean", "float s; s += x[i]; out[i] = s;"),
    "The first dimension is 0": fill_starter(
        "add_vectors", "int i = get_global_id(1); out[i] = a[i] + b[i];"
    ),
    "use an atomic": fill_starter("histogram", "if (i < n) counts[values[i]]++;"),
    "the wrong flag": edit_solution("recurrent_loop", "CLK_GLOBAL", "CLK_LOCAL"),
    "If it should, a barrier": edit_solution(
        "recurrent_loop", "barrier(CLK_GLOBAL_MEM_FENCE);", ""
    ),
    "reaches across groups": ("bug_timeloop_race", ct.exercises["bug_timeloop_race"].starter),
    "somebody must write zeros": fill_starter(
        "to_blocks",
        "if (f < F) output[(f / 16 * pixels + pixel) * 16 + f % 16] = input[f * pixels + pixel];",
    ),
    "Use UNIT_TYPE": fill_starter(
        "swap_pairs", "float t = data[first]; data[first] = data[first + 1]; data[first + 1] = t;"
    ),
    "made the sum unsigned": fill_starter(
        "slice_length",
        "int d = step[i] > 0 ? end[i] - begin[i] : begin[i] - end[i];"
        "int steps = (d + abs(step[i]) - 1) / abs(step[i]); length[i] = max(steps, 0);",
    ),
    "one position beyond": fill_starter(
        "clamp_bound", "position[i] = clamp(bound[i] + (bound[i] < 0) * size, 0, size - 1);"
    ),
    "With a negative step": fill_starter(
        "apply_masks",
        "if (begin_mask >> axis & 1) begin[axis] = 0;"
        "if (end_mask >> axis & 1) end[axis] = size[axis];",
    ),
    "they lie H apart": fill_starter(
        "lstm_cell",
        "int s = b * H + unit; float4 g = vload4(s, gates);"
        "new_cell[s] = sigmoid(g.z) * cell[s] + sigmoid(g.x) * tanh(g.w);"
        "hidden[s] = sigmoid(g.y) * tanh(new_cell[s]);",
    ),
    "the end of the row": edit_solution("both_directions", "length - 1 - step", "T - 1 - step"),
    "in the host's order": (
        "optional_states",
        re.sub(
            r"(?s)(#if INIT.*?#endif\n)(#if LAST.*?#endif\n)",
            r"\2\1",
            ct.exercises["optional_states"].solution,
            count=1,
        ),
    ),
    "No score beats zero": edit_solution("read_out", "-INFINITY", "0"),
    "all scores may be negative": edit_solution("read_out", "-INFINITY;", "0; best[t] = 0;"),
    "Every exp has become 0": edit_solution("softmax_rows", "-INFINITY", "0"),
    "stores only `tile[0]`, and never `tile[1]`": edit_solution(
        "share_tile", "(place + 1) % size", "place + 1"
    ),
    "stores nothing in `tile`": edit_solution("share_tile", "tile[place] = x[i];", ""),
    "does not count from the end": edit_solution("share_tile", "place + 1) % size", "place - 1)"),
    "`abs` returns an unsigned": edit_solution("slice_length", "/ stride", "/ abs(step[i])"),
    "keep the length from going below 0": fill_starter(
        "slice_length",
        "int d = step[i] > 0 ? end[i] - begin[i] : begin[i] - end[i];"
        "length[i] = (d + abs(step[i]) - 1) / abs(step[i]);",
    ),
    "is inside a comment": fill_starter("add_vectors", INDEX + "// out[i] = a[i] + b[i];"),
    "does not chain": edit_solution("add_bias", "row < rows", "0 <= row < rows"),
    "input features of group 0": edit_solution("grouped_convolution", "+ first_feature", ""),
    "the padding must not count": edit_solution(
        "average_pool", "/ count", "/ (window_height * window_width)"
    ),
    "the plain float sum": edit_solution("compensated_mean", "] + lost", "]"),
    "has the wrong sign": edit_solution("compensated_mean", "] + lost", "] - lost"),
    "`=`, not `+=`": edit_solution("compensated_mean", "lost = term", "lost += term"),
    "A NaN is not found": edit_solution("first_mismatch", "!(fabs", "(fabs", "<= limit", "> limit"),
    "but it is 2 after the atomic updates": edit_solution(
        "histogram", "atomic_inc(&counts[values[i]])", "atomic_add(&counts[values[i]], 2)"
    ),
    # Right on small or moderate data only
    "`output[0, 0]` should be -3": edit_solution("max_pool", "-INFINITY", "-100"),
    "starts above the lowest scores": edit_solution("read_out", "-INFINITY", "-1e9f"),
    "wrong at rows = 2, K = 261": edit_solution("gemm_plain", "k < K", "k < min(K, 16)"),
    "scale = 1e+30": edit_solution("guarded_relu", "fmax(x[i], 0.0f)", "clamp(x[i], 0.0f, 1e9f)"),
    # Right results, by forbidden means
    "accesses to values": fill_starter(
        "histogram", "if (i == 0) for (int k = 0; k < n; k++) counts[values[k]]++;"
    ),
    "writes 36 elements of data": fill_starter(
        "reverse_in_place",
        "if (i == 0) for (int k = 0; k < n / 2; k++)"
        "{ float t = data[k]; data[k] = data[n - 1 - k]; data[n - 1 - k] = t; }",
    ),
    "reads 2 values from x. The budget is 1": fill_starter(
        "share_tile", "out[i] = x[i] - x[i - place + (place + 1) % size];"
    ),
    "does most of the adding": fill_starter(
        "group_sum",
        "barrier(CLK_LOCAL_MEM_FENCE); float s = 0;"
        "if (!place) { for (int k = 0; k < size; k++) s += tile[k]; sums[i / size] = s; }",
    ),
    "takes 4 loads": fill_starter(
        "scale_by_fours", "for (int k = 4 * i; k < 4 * i + 4; k++) out[k] = factor * x[k];"
    ),
    "read the rest from the tile": fill_starter(
        "tiled_matmul",
        "if (row < M && column < N) for (int k = start; k < min(K, start + 4); k++)"
        "sum += a[row * K + k] * b[k * N + column];",
    ),
    "reads a[1], but a has 1": fill_starter(
        "add_vectors", INDEX + "float unused = a[i + 1]; out[i] = a[i] + b[i];"
    ),
    "It does not build": ("add_vectors", '#include "exercises/add_vectors.cl"'),
}


@pytest.mark.parametrize("explanation", WRONG_ANSWERS)
def test_a_wrong_kernel_fails_with_its_cause(explanation):
    verdict = grade_answer(*WRONG_ANSWERS[explanation])
    assert verdict.status == "failed"
    assert explanation in repr(verdict)


@pytest.mark.parametrize(
    "answer",
    [
        # Each gives a listed mistake's result on the smallest case that fails, but not on others.
        edit_solution(
            "window_mean", "sum / WINDOW", "get_global_size(0) > 1 ? sum / WINDOW + 1 : sum"
        ),
        edit_solution(
            "sigmoid_gate", "exp(-gate[i])", "exp(fabs(gate[i]) * (i ? 2 : sign(gate[i])))"
        ),
    ],
)
def test_a_cause_that_fits_by_coincidence_is_not_offered(answer):
    verdict = grade_answer(*answer)
    assert (verdict.status, verdict.cause) == (Status.FAILED, "")


def test_an_answer_always_meets_the_same_cases():
    """The kernel is wrong on about half of all draws of the values that are not fixed."""
    fixed = ct.exercises["add_vectors"].make_cases(seed=0)[0].arguments["a"][0]
    condition = f"get_global_size(0) == 1 && a[0] > 0 && a[0] != {format_literal(float(fixed))}"
    answer = edit_solution("add_vectors", "+ b[i]", f"+ b[i] + ({condition})")
    assert len({repr(grade_answer(*answer)) for _ in range(10)}) == 1


def test_memorised_results_fail():
    cases = ct.exercises["read_element"].make_cases(seed=0)
    table = [
        (case.arguments["X"], format_literal(float(case.expected["value"][0]))) for case in cases
    ]
    answer = fill_starter("read_element", "".join(f"if (X == {X}) *value = {v};" for X, v in table))
    runner = CaseRunner(answer[1], "read_element", cases)
    assert runner.judge_cases(cases, Verdict(Status.PASSED, "")).passed
    assert not grade_answer(*answer).passed


def test_a_failure_shows_the_smallest_case_and_the_work_item():
    verdict = grade_answer(*edit_solution("add_bias", "bias[column]", "bias[column % 3]"))
    assert "rows = 2, columns = 4" in verdict.message
    assert "`out[0, 3]` should be" in verdict.message
    assert "work-item (3, 0) wrote" in verdict.message
    image = re.search(r' src="data:image/svg\+xml;base64,([^"]*)"', verdict._repr_html_())
    assert {"x", "bias", "expected out"} <= set(
        re.findall(r">([\w ]+)<", b64decode(image[1]).decode())
    )


def test_a_failure_names_the_numbers_that_the_kernel_was_given():
    verdict = grade_answer(*fill_starter("read_element", "value[0] = memory[0];"))
    assert re.search(r"X = 5, b = 1, f = \d, y = \d, x = \d", verdict.message)


def test_a_learners_text_stays_text():
    assert "<script" not in grade_answer("add_vectors", "<script>alert(1)</script>")._repr_html_()
    assert "<img" not in grade_answer("predict_address", "<img src=x>")._repr_html_().lower()


def test_compiler_warnings_show_in_a_failure_and_in_a_pass():
    failure = grade_answer(*edit_solution("gate_sums", "int k = 0; k < N", "int k; k < N"))
    assert failure.status == Status.FAILED
    assert "variable 'k' is uninitialized" in "".join(failure.warnings)
    assert "`k` is read before it is set" in failure.cause
    success = grade_answer(*edit_solution("add_vectors", "}", "a[i] == b[i]; }"))
    assert success.passed
    assert "equality comparison result unused" in success._repr_html_()


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (edit_solution("tiled_matmul", "float sum = 0.0f;", "float sum;"), "uninitialized"),
        (edit_solution("add_vectors", "+ b[i]", "+ b[i] + 0 * (i / i)"), "arithmetic"),
        # Every work-item stores the same sum.
        (edit_solution("group_sum", "if (place == 0)", "barrier(CLK_LOCAL_MEM_FENCE);"), "race"),
    ],
)
def test_a_fault_fails_even_where_the_result_may_be_right(answer, kind):
    verdict = grade_answer(*answer)
    assert verdict.status == Status.FAILED
    assert [fault.kind for fault in verdict.trace.faults][:1] == [kind]


@pytest.mark.parametrize("name", ["bug_integer_mean", "bug_sum_reset", "bug_swapped_pitch"])
def test_a_bug_for_the_debugger_has_no_fault(name):
    assert grade_answer(name, ct.exercises[name].starter).trace.faults == []


def test_an_endless_loop_gets_no_advice_about_a_timeout():
    verdict = grade_answer(*edit_solution("gemm_plain", "k++", "k *= 1"))
    assert "for (int k = 0; k < K; k *= 1)" in verdict.quoted
    assert "never ends" in verdict.cause
    assert "timeout" not in repr(verdict)


def test_the_ladder_times_the_latest_kernel_if_it_is_right(monkeypatch):
    name = "gemm_plain"
    monkeypatch.setitem(gemm_benchmark.SIZES, "rows", 3)
    monkeypatch.setitem(gemm_benchmark.SIZES, "H", 40)
    exercise = ct.exercises[name]
    with pytest.raises(ct.KernelError, match="only a kernel that passes"):
        exercise.time(exercise.starter)

    ct.check(name, exercise.solution)
    assert f"{name} (yours)" in ladder(name)._repr_mimebundle_()["image/svg+xml"]

    ct.check(*edit_solution(name, "+=", "-="))
    assert ladder(name).yours == set()
    assert f"Your {name} was not timed. The result is wrong" in repr(ladder(name))

    assert ct.check(*edit_solution(name, "k < K", "k < K - (H == 40)")).passed
    assert "wrong at rows = 3, K = 256, H = 40" in ladder(name).failures[name]

    ct.check(name, exercise.starter)
    assert (ladder(name).yours, ladder(name).failures) == (set(), {})
