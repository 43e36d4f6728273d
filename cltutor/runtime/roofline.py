"""Measure the two limits of a device: its arithmetic rate and its memory bandwidth."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from cltutor.core.device import Device, DeviceKind
from cltutor.core.launch import Access, Launch, arguments
from cltutor.opencl import drivers
from cltutor.opencl.context import Context, DeviceBuffer

CHAIN_COUNT = 12  # covers the latency of two FMA units, and fits 16 vector registers
GROUPS_PER_COMPUTE_UNIT = 32
COPY_BYTES = 2**27  # of each of two buffers; together they exceed the last-level cache
VECTOR_BYTES = 16
MIN_RUN_COUNT, TIMING_SECONDS = 4, 0.2


@dataclass(frozen=True)
class Roofline:
    device_name: str
    flop_rate: float  # float32 operations per second
    byte_rate: float  # bytes read or written per second

    def compute_limit(self, intensity: float) -> float:
        """Return the highest FLOP/s of a kernel that does `intensity` operations per byte."""
        return min(self.flop_rate, self.byte_rate * intensity)


def measure_roofline(device: Device | None = None) -> Roofline:
    """Return the limits of `device`, or of the current one. Each is measured once in a process."""
    return _measure_context(drivers.open_device(device) if device else drivers.get_context())


@cache
def _measure_context(context: Context) -> Roofline:
    device = context.device
    is_simulated = device.kind is DeviceKind.SIMULATOR
    iteration_count = 4 if is_simulated else 2**15 if device.kind is DeviceKind.CPU else 2**12
    launch, lane_count = plan_multiply_adds(device, iteration_count)
    sums = context.allocate(4 * lane_count, zeroed=True)
    flop_rate = launch.flop_count / _time_fastest_run(context, launch, {"output": sums})

    byte_count = 2**16 if is_simulated else min(COPY_BYTES, device.max_allocation // 4)
    launch = plan_copy(byte_count)
    buffers = {name: context.allocate(byte_count, zeroed=True) for name in ("input", "output")}
    byte_rate = 2 * byte_count / _time_fastest_run(context, launch, buffers)
    buffers.clear()
    context.release_idle_memory()  # no later job is likely to need blocks of this size
    return Roofline(device.name, flop_rate, byte_rate)


def plan_multiply_adds(device: Device, iteration_count: int) -> tuple[Launch, int]:
    """Return the launch, and the number of floats in its buffer."""
    is_gpu = device.kind is DeviceKind.GPU
    width = 2 if is_gpu else max(4, device.vector_width)
    group_size = min(256, device.max_1d_group_size) if is_gpu else 1
    item_count = GROUPS_PER_COMPUTE_UNIT * device.compute_units * group_size
    launch = Launch(
        "peak_multiply_add",
        {"VECTOR": f"float{width}", "CHAIN_COUNT": CHAIN_COUNT, "ITERATION_COUNT": iteration_count},
        arguments(("OUTPUT", "output", Access.READ | Access.WRITE)),
        (item_count,),
        (group_size,),
        run_time=("ITERATION_COUNT",),
        flop_count=2 * CHAIN_COUNT * iteration_count * width * item_count,
    )
    return launch, width * item_count


def plan_copy(byte_count: int) -> Launch:
    buffers = arguments(("INPUT", "input"), ("OUTPUT", "output"))
    return Launch("peak_copy", {}, buffers, (byte_count // VECTOR_BYTES,))


def _time_fastest_run(
    context: Context, launch: Launch, buffers: Mapping[str, DeviceBuffer]
) -> float:
    """Return the minimum, since the build and other processes can only add to a run's seconds."""
    times: list[float] = []
    while len(times) < MIN_RUN_COUNT or sum(times[1:]) < TIMING_SECONDS:
        start = time.perf_counter()
        context.run_launch(launch, buffers)
        context.wait()
        times.append(time.perf_counter() - start)
    return min(times)
