"""The exercises of lessons 18 and 19, and what lessons 11, 18 and 19 say about real plans."""

import numpy as np
import pytest
from answers import edit_solution, fill_starter, grade_answer
from hypothesis import given
from hypothesis import strategies as st
from onnx_models import ModelBuilder, assert_results_match, run_onnxruntime

import cltutor as ct
from cltutor.course import digits
from cltutor.course.arena import ArenaProblem, Lifetime, compute_peak_bytes, find_conflict
from cltutor.extend import current_device
from cltutor.grading.python_exercises import load_function

IMAGE = digits.render_line("2048 17")


@pytest.fixture
def require_cpu():
    if current_device().kind != "cpu":
        pytest.skip("the lessons describe the kernels for a CPU")


def load_solution(name):
    return load_function(ct.exercises[name].solution, name)


def write_planner(*lines):
    return "plan_arena", "\n    ".join(["def plan_arena(buffers):", *lines])


WRONG_ANSWERS = {
    "`c` is not added": edit_solution("gemm_pitches", " + beta * c[c_index]", ""),
    "The repeat is not used": edit_solution(
        "broadcast_add", " / input0_repeat", "", " / input1_repeat", ""
    ),
    "taken too early": fill_starter(
        "broadcast_add",
        "output[i] = input0[i % input0_length / input0_repeat]"
        "          + input1[i % input1_length / input1_repeat];",
    ),
    "divides integers": fill_starter(
        "gelu", "float x = input0[i]; output[i] = 1 / 2 * x * (1 + erf(x / sqrt(2.0f)));"
    ),
    "The relu comes last": fill_starter(
        "fused_epilogue",
        "int i = f * pixels + pixel; output[i] = fmax(sum + bias[f], 0.0f) + residual[i];",
    ),
    "store only the last": edit_solution(
        "fused_epilogue",
        "output[index] = fmax(sum",
        "output[index] = sum; output[index] = fmax(sum",
    ),
    "the biases of the first": edit_solution("blocked_bias", "bias[f] :", "bias[i % 16] :"),
    "rounded up to a multiple of 16": edit_solution(
        "relu_to_planar", "((b * block_count + f / 16)", "b * F * pixels + (f / 16"
    ),
    "The relu is missing": edit_solution("relu_into_part", "fmax(input", "(input", ", 0.0f)", ")"),
    "its pitch includes the padding": edit_solution(
        "relu_into_part", "row * pitch", "row * length"
    ),
    "includes `after` too": edit_solution("relu_into_part", " + after;", ";"),
    "not nodes or tuples": edit_solution(
        "merge_duplicates", "readers(old, new)", "readers(node.outputs, first.outputs)"
    ),
    "different operators": edit_solution(
        "merge_duplicates", "(node.operator, node.inputs)", "node.inputs"
    ),
    "order of the inputs": edit_solution(
        "merge_duplicates", "node.inputs)", "frozenset(node.inputs))"
    ),
    "two later nodes equal": edit_solution(
        "merge_duplicates", "editor.iterate_nodes()", "editor.graph.nodes"
    ),
    "several outputs": edit_solution("merge_duplicates", "zip(node.outputs", "zip([node.output]"),
    "do not remove it yourself": edit_solution(
        "merge_duplicates", "editor.record_change(node,", "editor.remove_node(node); ("
    ),
    "No memory is reused": write_planner(
        "return [sum(b.size for b in buffers[:i]) for i in range(len(buffers))]"
    ),
    "`last` is inclusive": edit_solution("plan_arena", " <= ", " < "),
    "a launch still reads": edit_solution("plan_arena", "other.first <=", "other.first <"),
    "while it writes its output": edit_solution("plan_arena", "buffer.first <=", "buffer.first <"),
    "move back down": edit_solution(
        "plan_arena", "max(offset, start + other.size)", "start + other.size"
    ),
    "Check its end": edit_solution("plan_arena", "< offset + buffer.size", "<= offset"),
    "Place the largest first": edit_solution("plan_arena", "-buffers[i].size", "buffers[i].size"),
    "sorted by size": edit_solution(
        "plan_arena", "[offsets[index] for index in range(len(buffers))]", "[*offsets.values()]"
    ),
    "one for each buffer; got None": write_planner("pass"),
    "cannot be negative": write_planner("return [-1] * len(buffers)"),
    "ZeroDivisionError": write_planner("return 1 / 0"),
    "Pass the function itself": ("plan_arena", [0]),
}


@pytest.mark.parametrize("explanation", WRONG_ANSWERS)
def test_a_wrong_answer_fails_with_its_cause(explanation):
    verdict = grade_answer(*WRONG_ANSWERS[explanation])
    assert verdict.status == "failed"
    assert explanation in repr(verdict)


@pytest.mark.parametrize("name", ["merge_duplicates", "plan_arena"])
def test_only_the_starter_is_untouched(name):
    exercise = ct.exercises[name]
    assert exercise.check(load_function(exercise.starter, name)).status == "not yet"
    assert (
        exercise.check(
            load_function(exercise.starter.replace("# Your lines", "[0][1]  #"), name)
        ).status
        == "failed"
    )


def test_a_planner_that_tries_each_end_passes():
    answer = write_planner(
        "placed = {}",
        "for i, b in sorted(enumerate(buffers), key=lambda pair: pair[1], reverse=True):",
        "    used = [(o, o + buffers[j].size) for j, o in placed.items()",
        "            if max(b.first, buffers[j].first) <= min(b.last, buffers[j].last)]",
        "    placed[i] = min(o for o in [0] + [end for _, end in used]",
        "                    if all(o >= end or o + b.size <= start for start, end in used))",
        "return tuple(placed[i] for i in sorted(placed))",
    )
    verdict = grade_answer(*answer)
    assert verdict.passed, verdict


@given(
    st.lists(st.tuples(st.integers(1, 5), *[st.integers(0, 4)] * 2, st.integers(0, 9)), max_size=6)
)
def test_conflicts_and_the_peak_agree_with_a_grid_of_bytes(entries):
    buffers = [Lifetime(size, first, first + span) for size, first, span, _ in entries]

    def count_owners(offsets):
        owner_counts = np.zeros((9, 40), int)
        for buffer, offset in zip(buffers, offsets, strict=True):
            owner_counts[buffer.first : buffer.last + 1, offset : offset + buffer.size] += 1
        return owner_counts

    offsets = [entry[-1] for entry in entries]
    assert bool(find_conflict(buffers, offsets)) == (count_owners(offsets).max() > 1)
    assert compute_peak_bytes(buffers) == count_owners(offsets).sum(axis=1).max()
    assert count_owners(load_solution("plan_arena")(buffers)).max() <= 1


def test_the_reader_runs_on_a_safe_plan_and_not_on_an_unsafe_one():
    problem = ArenaProblem(digits.load_network(), IMAGE)
    offsets = load_solution("plan_arena")(problem.buffers)
    expected = run_onnxruntime(digits.MODEL_PATH, {"image": IMAGE})
    assert_results_match(problem.run_offsets(offsets), expected)
    unsafe_scores = problem.run_offsets([0] * len(offsets))["scores"]
    assert digits.decode_scores(unsafe_scores) != "2048 17"


def test_merging_duplicates_lets_a_gated_product_fuse_into_one_launch():
    x = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4)
    model = ModelBuilder(x=x)
    weights = model.add_constant(np.linspace(-2, 1, 12).reshape(4, 3))
    factors = [model.add(op, model.add("MatMul", "x", weights)) for op in ("Sigmoid", "Tanh")]
    onnx_model = model.make_model(model.add("Mul", *factors))
    network = ct.Network.from_onnx(onnx_model)
    merged = network.add_pass(load_solution("merge_duplicates"))
    assert [len(ct.explain(n, x).launches) for n in (network, merged)] == [2, 1]
    assert_results_match(merged(x), run_onnxruntime(onnx_model, {"x": x}))


def test_predictions_agree_with_real_plans():
    x = np.ones((1, 3), np.float32)
    model = ModelBuilder(x=x)
    product = model.add("MatMul", "x", model.add("Transpose", np.ones((2, 3))))
    scaled = model.add("Mul", product, model.add("Sqrt", model.add("Exp", np.ones(2))))
    network = ct.Network.from_onnx(model.make_model(model.add("Relu", scaled)), "fold_constants")
    assert grade_answer("predict_folded_graph", len(ct.explain(network, x).graph.nodes)).passed


def list_verdicts(op, *args, **kwargs):
    candidates = ct.explain(op, *args, **kwargs).candidates
    return candidates[0].name, {candidate.name: candidate.failed for candidate in candidates}


@pytest.mark.usefixtures("require_cpu")
def test_each_selector_test_rejects_a_kernel_and_the_winner_follows_the_job():
    features, weights = np.ones((1, 16, 12, 12), np.float32), np.ones((16, 16, 3, 3))
    blocked, tiny = (ct.tensor(x, "b_fs_yx_fsv16") for x in (features, features[..., :4, :4]))
    winner, failures = list_verdicts(ct.pool, features, "max", 2)
    assert (winner, failures["pooling_cpu_blocked"]) == ("pooling_gpu_ref", "map")
    assert list_verdicts(ct.pool, blocked, "max", 2)[0] == "pooling_cpu_blocked"
    winner, failures = list_verdicts(ct.convolution, blocked, weights)
    assert (winner, [*failures.values()].count(None)) == ("convolution_cpu_winograd", 3)
    assert failures["convolution_cpu_depthwise"] == "validate"
    assert failures["convolution_gpu_tiled"] == "key"
    for job in (blocked, np.ones((16, 16, 5, 5))), (tiny, weights):
        assert list_verdicts(ct.convolution, *job)[0] == "convolution_cpu_direct"
    winner, _ = list_verdicts(ct.convolution, blocked, weights[:, :1], groups=16)
    assert winner == "convolution_cpu_depthwise"


@pytest.mark.usefixtures("require_cpu")
def test_the_reader_has_the_layouts_that_lesson_19_describes():
    plan = ct.explain(digits.load_network(), IMAGE)
    graph, changes = plan.graph, {record.name: record.changes for record in plan.passes}
    assert all(graph.descs[graph.find_node(n).output].blocked for n in ("conv1", "pool2", "concat"))
    assert not graph.find_node("columns").view
    assert graph.find_node("columns").inputs == ("concat_out",)
    assert changes["prepare_padding"][0].node == "image/padded"
