"""The LSTM against ONNX Runtime, OpenVINO and PyTorch on a CPU, and against cuDNN on a GPU."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np

import cltutor as ct
from benchmarks import lstm_peers, timing
from benchmarks.lstm_peers import Problem, Runner
from cltutor.opencl import drivers
from cltutor.runtime.roofline import measure_roofline

Peers = dict[str, Callable[[Problem], Runner]]

# (T, B, H), then N and D where they are not H and 1.
CPU_CASES = [
    (30, 3, 18, 11),
    (100, 1, 32),
    (90, 10, 27, 40),
    (100, 32, 32),
    (50, 200, 44, 16),
    (70, 6, 58, 33, 2),
    (100, 8, 64),
    (150, 1, 84, 60),
    (35, 21, 110, 75),
    (100, 1, 128),
    (50, 32, 128),
    (40, 2, 150, 300),
    (25, 14, 180, 96, 2),
    (60, 1, 230),
    (40, 32, 256),
    (30, 9, 330, 120),
    (40, 1, 450, 200),
    (15, 40, 512),
    (12, 5, 700, 350),
    (8, 16, 1024),
]
GPU_CASES = [
    (100, 1, 32),
    (100, 32, 32),
    (100, 256, 32),
    (100, 8, 64),
    (100, 32, 64),
    (100, 1, 128),
    (100, 32, 128),
    (100, 1, 256),
    (100, 4, 256),
    (100, 32, 256),
    (50, 1, 512),
    (50, 8, 512),
    (50, 64, 512),
    (20, 1, 1024),
    (20, 16, 1024),
    (10, 256, 1024),
    (77, 3, 100, 40),
    (60, 19, 257, 300),
    (45, 50, 200, 80, 2),
    (30, 7, 650),
    (100, 256, 128),
    (100, 256, 256),
    (50, 256, 1024),
    (83, 141, 90),
    (70, 45, 230),
    (40, 173, 900, 333),
    (33, 230, 600, 120, 2),
]


def make_cltutor_runner(problem: Problem, on_device: bool) -> Runner:
    lstm = ct.LSTM(problem.W, problem.R, problem.bias, direction=problem.direction)
    lengths = problem.lengths if problem.ragged else None
    if on_device:
        x = ct.tensor(problem.x)
        return lambda: lstm(x, lengths)[0].wait(), np.asarray
    return lambda: [np.asarray(t) for t in lstm(problem.x, lengths)], lambda arrays: arrays[0]


def time_runners(problem: Problem, peers: Peers, on_device: bool) -> dict[str, float]:
    """Seconds for cltutor and for each peer, once they have all given the same output."""
    runners = {"cltutor": make_cltutor_runner(problem, on_device)}
    runners |= {name: peer(problem) for name, peer in peers.items()}
    outputs = {
        name: convert_output(run_once()) for name, (run_once, convert_output) in runners.items()
    }
    for name in peers:
        np.testing.assert_allclose(outputs["cltutor"], outputs[name], atol=2e-5, err_msg=name)
    functions = {name: run_once for name, (run_once, _) in runners.items()}
    if on_device:
        return timing.time_side_by_side(functions, settle=0.0)
    return timing.time_side_by_side(functions, budget=0.02, settle=0.06)


def print_results(
    cases: Sequence[tuple[int, ...]], ragged: bool, peers: Peers, peak_rate: float
) -> None:
    on_device = drivers.get_context().device.kind == "gpu"
    ratios = []

    def measure_case(case: tuple[int, ...]) -> list[object]:
        problem = Problem(*case, ragged=ragged)
        seconds = time_runners(problem, peers, on_device)
        ratios.append(min(seconds[name] for name in peers) / seconds["cltutor"])
        peak_fraction = problem.flop_count / seconds["cltutor"] / peak_rate
        times = [1e3 * time for time in seconds.values()]
        return [", ".join(map(str, case)), *times, ratios[-1], f"{peak_fraction:.0%}"]

    print("Ragged batches, half filled" if ragged else "Full length", "(times in ms):\n")
    header = ["T, B, H[, N[, D]]", "cltutor", *peers, "speed-up", "of FLOP limit"]
    timing.print_table(header, map(measure_case, cases))
    print(
        f"\nGeometric mean {timing.compute_geometric_mean(ratios):.2f}x, "
        f"lowest {min(ratios):.2f}x.\n"
    )


def find_installed_peers(kind: str) -> Peers:
    if kind == "gpu":
        if not find_spec("torch"):
            return {}
        import torch

        return (
            {"cuDNN": partial(lstm_peers.make_torch_runner, device="cuda")}
            if torch.cuda.is_available()
            else {}
        )
    candidates = [
        ("ONNX Runtime", lstm_peers.make_onnxruntime_runner, ("onnx", "onnxruntime")),
        ("OpenVINO", lstm_peers.make_openvino_runner, ("onnx", "openvino")),
        ("PyTorch", lstm_peers.make_torch_runner, ("torch",)),
    ]
    return {name: peer for name, peer, modules in candidates if all(map(find_spec, modules))}


def main() -> None:
    kind = drivers.get_context().device.kind  # first: Intel's driver cannot load after OpenVINO
    timing.print_heading("LSTM, float32")
    peers = find_installed_peers(kind)
    if not peers:
        print("Skipped: a CPU needs onnxruntime, openvino or torch, and a GPU torch with CUDA.")
        return
    peak_rate = measure_roofline().flop_rate
    print(f"The FLOP limit, from nothing but multiply-adds: {peak_rate / 1e9:.0f} GFLOP/s\n")
    cases = GPU_CASES if kind == "gpu" else CPU_CASES
    print_results(cases, False, peers, peak_rate)
    print_results([case for case in cases if case[1] >= 8], True, peers, peak_rate)
