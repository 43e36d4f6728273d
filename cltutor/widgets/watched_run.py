"""Run a built-in kernel so that it also stores variables that otherwise never reach memory."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from cltutor.core.descriptor import describe
from cltutor.core.launch import Access, Argument
from cltutor.core.plan import Buffer, BufferKind
from cltutor.opencl import drivers
from cltutor.runtime.executor import Call, run_call
from cltutor.runtime.tensors import Tensor
from cltutor.tracer.checked_runner import make_launch_source


def run_with_watches(
    call: Call[Any], watches: tuple[tuple[str, str], ...], row_count: int
) -> tuple[tuple[Tensor, ...], np.ndarray]:
    """Return the results of `call`, and the (work-items, row_count, watches) of its last launch.

    A watch names a function and a variable. A work-item fills its next row each time that it
    declares the last one, at most `row_count` times. The rows that it does not reach hold NaN.
    """
    from cltutor.tracer.instrumentation.watches import instrument_watches  # loads libclang

    *earlier_launches, launch = call.plan.launches
    launch = launch.generalize()
    shape = math.prod(launch.global_size), row_count, len(watches)
    values = {
        "watched": np.full(shape, np.nan, np.float32),
        "row_count": np.array([row_count], np.int32),
    }
    arguments = [
        Argument("WATCH", i, n, n, Access.READ | Access.WRITE) for i, n in enumerate(values)
    ]
    watching_launch = replace(
        launch,
        text=instrument_watches(drivers.get_context(), make_launch_source(launch), watches),
        is_trusted=True,
        buffer_arguments=(*arguments, *launch.buffer_arguments),
    )
    buffers = {
        n: Buffer(n, BufferKind.INPUT, describe(a.shape, a.dtype)) for n, a in values.items()
    }
    plan = replace(
        call.plan,
        buffers={**call.plan.buffers, **buffers},
        launches=(*earlier_launches, watching_launch),
        results=(*call.plan.results, "watched"),
    )
    *results, watched = run_call(replace(call, plan=plan, values={**call.values, **values}))
    return tuple(results), watched.numpy()
