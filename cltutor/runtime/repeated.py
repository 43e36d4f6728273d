"""Run a layer's calls, and switch to a PreparedPlan when a small plan keeps recurring."""

from typing import Any

from cltutor.core.plan import Plan
from cltutor.runtime.executor import Call, run_call
from cltutor.runtime.prepared import PreparedPlan

MIN_REPEAT_COUNT = 16  # preparing a plan costs about as much as this many calls
MAX_PREPARED_BYTES = 2**22  # a larger plan gains too little to keep its scratch memory


class RepeatedCallRunner:
    """For calls that share their constants, and that return a tuple of Tensors."""

    def __init__(self) -> None:
        # One tuple, so that no thread sees the state of another plan.
        self._latest: tuple[Plan | None, int, PreparedPlan | None] = None, 0, None

    def run_call(self, call: Call[Any]) -> Any:
        plan, repeat_count, prepared = self._latest
        if call.plan is not plan:
            self._latest = call.plan, 1, None
        elif prepared:
            return tuple(prepared.run(call.values))
        elif repeat_count < MIN_REPEAT_COUNT:
            self._latest = plan, repeat_count + 1, None
        elif call.plan.allocation_bytes[1] <= MAX_PREPARED_BYTES:
            self._latest = plan, repeat_count, PreparedPlan(call)
        return run_call(call)
