"""Run an untrusted plan: a user's kernels go to the worker, and its outputs are poisoned."""

from collections.abc import Callable, Mapping

import numpy as np

from cltutor.core.checked_runner import CheckedRunner
from cltutor.core.descriptor import Desc
from cltutor.core.errors import ArgumentError, KernelError, KernelErrorKind
from cltutor.core.launch import Launch
from cltutor.core.plan import Plan
from cltutor.opencl import drivers
from cltutor.runtime.tensors import Tensor

Launcher = Callable[[Launch, Mapping[str, Tensor]], None]

POISON_BYTES = (0xFF, 0xFE)  # as floats, a NaN and a huge negative number

_runner: CheckedRunner | None = None


def install_checked_runner(runner: CheckedRunner) -> None:
    global _runner
    _runner = runner


def get_checked_runner() -> CheckedRunner:
    if _runner is None:
        raise ArgumentError("import cltutor.extend before running a kernel of your own")
    return _runner


def download_arguments(launch: Launch, tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Return the flat contents of each buffer of `launch`. Views of one buffer share one array."""
    names = {str(argument.buffer) for argument in launch.buffer_arguments}
    by_length = sorted(names, key=lambda name: tensors[name].desc.length)
    longest = {id(tensors[name].buffer): tensors[name] for name in by_length}
    arrays = {key: tensor.memory() for key, tensor in longest.items()}
    return {name: arrays[id(tensors[name].buffer)] for name in names}


def launch_safely(launch: Launch, tensors: Mapping[str, Tensor]) -> None:
    """Run a user's kernel in the worker, and a built-in kernel in this process."""
    context = drivers.get_context()
    if not launch.is_user_kernel:
        context.run_launch(launch, {name: tensor.buffer for name, tensor in tensors.items()})
        return
    memory = download_arguments(launch, tensors)
    get_checked_runner().run_launch(launch, memory)
    for name, array in memory.items():
        context.upload(array, tensors[name].buffer)


def run_poisoned[T](
    plan: Plan, execute: Callable[[Launcher], T], launcher: Launcher = launch_safely
) -> T:
    """Return `execute(launcher)`, or raise KernelError if an output element is never written.

    A kernel might store one poison value by chance, so a second run with another one confirms it.
    """
    unwritten: dict[str, np.ndarray] = {}
    for poison in POISON_BYTES:
        results, tensors = execute_with_poison(plan, execute, launcher, poison)
        for name in tensors.keys() & set(plan.results):
            if name and plan.buffers[plan.get_base(name)].is_computed:
                is_poison = tensors[name].numpy()[..., None].view(np.uint8) == poison
                unwritten[name] = unwritten.get(name, True) & is_poison.all(axis=-1)
        if not any(mask.any() for mask in unwritten.values()):
            return results
    name, mask = next((name, mask) for name, mask in unwritten.items() if mask.any())
    writer = next(s for s in reversed(plan.launches) if plan.uses_buffer(s, name))
    raise KernelError(
        f"{writer.kernel} left {mask.sum():,} of the {mask.size:,} elements of {name} unwritten, "
        f"or added to them without setting them first; the first is "
        f"{name}{np.argwhere(mask)[0].tolist()}. Check that global_size {writer.global_size} and "
        "the kernel's guards cover the whole output",
        KernelErrorKind.FAULT,
        writer.template,
    )


def execute_with_poison[T](
    plan: Plan, execute: Callable[[Launcher], T], launcher: Launcher, poison: int
) -> tuple[T, Mapping[str, Tensor]]:
    """Return the results, and the Tensor of each buffer. Each is poisoned before its first use."""
    unused = {name for name, buffer in plan.buffers.items() if buffer.is_computed}
    all_tensors: Mapping[str, Tensor] = {}

    def poison_and_launch(launch: Launch, tensors: Mapping[str, Tensor]) -> None:
        nonlocal all_tensors
        all_tensors = tensors
        for name in unused & {plan.get_base(str(a.buffer)) for a in launch.buffer_arguments}:
            unused.remove(name)
            tensor = tensors[name]
            tensor.context.upload(_make_poison(tensor.desc, poison), tensor.buffer)
        launcher(launch, tensors)

    return execute(poison_and_launch), all_tensors


def _make_poison(desc: Desc, byte: int) -> np.ndarray:
    """Return a flat buffer with `byte` throughout each element, and zeros in the padding."""
    memory = np.zeros(desc.length, f"u{desc.dtype.itemsize}")
    for _, view in desc.iterate_views(memory):
        view[...] = int.from_bytes([byte] * memory.itemsize)
    return memory
