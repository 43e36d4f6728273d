"""Read the gates and cell of an LSTM reference kernel from its own variables, as it runs."""

import math
from typing import Any

import numpy as np

from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor
from cltutor.widgets.watched_run import run_with_watches

# Each field's function and variable in lstm_gates.h. The last completes a unit's step.
FIELDS = {
    **{f"raw_{gate}": ("lstm_step", gate) for gate in "fizo"},  # before activation
    "old_c": ("compute_cell", "cell"),
    "f": ("compute_cell", "forget_gate"),
    "i": ("compute_cell", "input_gate"),
    "z": ("compute_cell", "candidate"),
    "c": ("compute_hidden", "cell"),
    "o": ("compute_hidden", "output_gate"),
    "activated_c": ("compute_hidden", "activated_cell"),
    "h": ("compute_hidden", "hidden"),
}
# Each kernel's own variables that index its first result.
_INDICES = {"lstm_elt_ref": ("b", "unit"), "lstm_dynamic_timeloop_ref": ("b", "t", "d", "unit")}


def capture_gates(call: Call[Any]) -> tuple[tuple[Tensor, ...], dict[str, np.ndarray]]:
    """Run `call`, and return its results, each of FIELDS, and for a timeloop its "step".

    A field has the shape of the first result, and holds NaN where the kernel took no step.
    """
    launch = call.plan.launches[-1]
    shape = call.plan.buffers[str(call.plan.results[0])].desc.shape
    indices = _INDICES[launch.kernel]
    step_count, variables = 1, FIELDS
    if "t" in indices:
        step_count, variables = shape[1], {"step": (launch.kernel, "step")} | FIELDS
    row_count = step_count * math.ceil(shape[-1] / launch.global_size[0])
    watches = (*((launch.kernel, name) for name in indices), *variables.values())
    results, rows = run_with_watches(call, watches, row_count)
    is_stored = ~np.isnan(rows[..., 0])
    positions = tuple(rows[is_stored][:, : len(indices)].astype(np.intp).T)
    fields = np.full((*shape, len(variables)), np.nan, np.float32)
    fields[positions] = rows[is_stored][:, len(indices) :]
    return results, dict(zip(variables, np.moveaxis(fields, -1, 0), strict=True))
