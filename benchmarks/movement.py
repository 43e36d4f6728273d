"""Slice, crop, flip, gather and reorder, beside NumPy, PyTorch and a plain copy."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import torch

from benchmarks import timing
from benchmarks.movement_cases import CASES, GPU_CASES, Case
from cltutor.opencl import drivers

MEGABYTES = {"cpu": (1, 4, 32), "gpu": (1, 16, 256, 1024)}


def measure(case: Case, megabytes: int, **effort: Any) -> tuple[float, float, float]:
    """Our seconds, the speed-up over the faster peer, and our share of the plain copy's rate."""
    context = drivers.get_context()
    on_gpu = context.device.kind == "gpu" and torch.cuda.is_available()
    array = case.array(megabytes)
    x = torch.from_numpy(array).to("cuda" if on_gpu else "cpu")
    ours, numpy, pytorch = case.make_implementations(array, x)

    result = ours()
    expected = pytorch().cpu().numpy()
    if not np.array_equal(result.memory().view(np.uint8), expected.ravel().view(np.uint8)):
        raise AssertionError(f"{case.name} gave a wrong result at {megabytes} MB")

    spare = context.allocate(expected.nbytes)

    def plain_copy() -> None:
        cl.enqueue_copy(context.queue, spare, result.buffer, byte_count=expected.nbytes)
        context.wait()

    peers = {"NumPy": numpy, "PyTorch": pytorch}
    if on_gpu:
        peers = {"PyTorch": lambda: (pytorch(), torch.cuda.synchronize())}
        effort = {"settle": 0, "budget": 0.01} | effort
    implementations = {"cltutor": lambda: ours().wait(), "copy": plain_copy, **peers}
    seconds = timing.time_side_by_side(implementations, **({"rounds": 2, "budget": 0.02} | effort))
    floor = seconds["copy"] * (1 + case.reads) / 2
    best_peer = min(seconds[peer] for peer in peers)
    return seconds["cltutor"], best_peer / seconds["cltutor"], floor / seconds["cltutor"]


def rows(cases: Sequence[Case], sizes: Sequence[int], **effort: Any) -> Iterator[list[str]]:
    speed_ups: dict[int, list[float]] = {size: [] for size in sizes}
    for case in cases:
        row = [case.name, case.dtype]
        for size in sizes:
            seconds, speed_up, share = measure(case, size, **effort)
            speed_ups[size].append(speed_up)
            row.append(f"{seconds * 1e6:,.0f} µs, {speed_up:.2f}×, {share:.0%}")
        yield row
    overall = timing.compute_geometric_mean(
        ratio for ratios in speed_ups.values() for ratio in ratios
    )
    means = [f"{timing.compute_geometric_mean(ratios):.2f}×" for ratios in speed_ups.values()]
    yield [f"**geometric mean {overall:.2f}×**", "", *means]


def main() -> None:
    device = drivers.get_context().device
    sizes = MEGABYTES.get(device.kind, MEGABYTES["cpu"])
    sizes = [size for size in sizes if size * 2**21 <= device.max_allocation]
    cases = GPU_CASES if device.kind == "gpu" else CASES
    timing.print_heading("Movement")
    print("Each cell: our time, our speed-up over the faster peer, our share of the copy rate.\n")
    timing.print_table(["case", "type", *(f"{size} MB" for size in sizes)], rows(cases, sizes))
