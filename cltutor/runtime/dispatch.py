"""Eager ops: a function checks its arguments and returns a Call, which is then run or explained."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from cltutor.core.errors import ArgumentTypeError, GroupSizeError
from cltutor.core.operator import Operator, OptionalDescs, plan_operator
from cltutor.core.plan import Plan
from cltutor.core.selector import get_selection_version, kernel_name
from cltutor.opencl import drivers
from cltutor.runtime.executor import Call, run_call
from cltutor.runtime.tensors import Operand, Tensor, desc_of, operand


class Op[**P, R]:
    """Decorates a function that returns a Call. Calling the op runs it; `prepare` only plans."""

    __name__: str
    __qualname__: str

    def __init__(self, prepare: Callable[P, Call[R]]) -> None:
        self.prepare = prepare
        functools.update_wrapper(self, prepare)
        signature = inspect.signature(prepare)
        self.__signature__ = signature.replace(return_annotation=signature.empty)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        try:  # the common case, with no extra calls
            return run_call(self.prepare(*args, **kwargs))
        except GroupSizeError:
            return retry_with_group_limit(lambda: run_call(self.prepare(*args, **kwargs)))

    def __reduce__(self) -> str:
        return self.__qualname__  # pickled by name, as a function is

    def __repr__(self) -> str:
        return f"<op {self.__name__}>"


def retry_with_group_limit[R](plan_and_run: Callable[[], R]) -> R:
    """Return `plan_and_run()`. If a kernel allows only smaller work-groups, repeat it for those."""
    try:
        return plan_and_run()
    except GroupSizeError as error:
        if error.limit >= drivers.current_device().max_group_size:
            raise
        with drivers.limit_group_size(error.limit):
            return retry_with_group_limit(plan_and_run)


def call_operator(operator: Operator, *inputs: Operand | None, kernel: Any = None) -> Call[Any]:
    """Return the Call that runs `operator` on one value for each of its `input_names`."""
    values: dict[str, Operand] = {}
    descs: OptionalDescs = ()
    for index, value in enumerate(inputs):
        if value is not None:
            values[operator.input_names[index]] = value
        descs += (None if value is None else desc_of(value),)
    return Call(plan_call(operator, descs, kernel), values)


def plan_call(operator: Operator, descs: OptionalDescs, kernel: Any) -> Plan:
    """Return the plan for the current device, given a caller's `kernel=`."""
    forced = None if kernel is None else kernel_name(kernel, operator.stage)
    # An interned operator remembers its latest plan, which is faster than hashing the request.
    key = descs, drivers.current_device(), forced, get_selection_version()
    latest_key, plan = operator.__dict__.get("_latest", (None, None))
    if key != latest_key or plan.has_user_kernels:
        plan = plan_operator(operator, *key[:3])
        operator.__dict__["_latest"] = key, plan
    return plan


def make_op(operator_type: type[Operator]) -> Op[..., Tensor]:
    """Return the eager function of an operator: op(*inputs, *attributes, kernel=None)."""
    if not getattr(operator_type, "__hash__", None) or operator_type.__eq__ is object.__eq__:
        raise ArgumentTypeError(f"put @dataclass(frozen=True) above {operator_type.__name__}")
    names = operator_type.input_names
    kinds = inspect.Parameter
    signature = inspect.Signature(
        [
            *(inspect.Parameter(name, kinds.POSITIONAL_OR_KEYWORD) for name in names),
            *inspect.signature(operator_type).parameters.values(),
            inspect.Parameter("kernel", kinds.KEYWORD_ONLY, default=None),
        ]
    )

    def prepare(*args: Any, **kwargs: Any) -> Call[Tensor]:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise ArgumentTypeError(f"{prepare.__name__}{signature}: {error}") from None
        inputs = [None if (x := given.pop(name)) is None else operand(x, name) for name in names]
        kernel = given.pop("kernel", None)
        attributes = {name: _freeze(value) for name, value in given.items()}
        return call_operator(operator_type(**attributes), *inputs, kernel=kernel)

    prepare.__name__ = prepare.__qualname__ = operator_type.stage.name
    prepare.__module__, prepare.__doc__ = operator_type.__module__, operator_type.__doc__
    vars(prepare)["__signature__"] = signature
    return Op(prepare)


def _freeze(value: object) -> object:
    """Return an attribute in hashable form: lists and arrays become tuples."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_freeze, value)) if isinstance(value, list | tuple) else value


def prepare_call(op: Any, /, *args: Any, **kwargs: Any) -> Call[Any]:
    """Return what `op(*args, **kwargs)` would run."""
    if isinstance(op, type) or not hasattr(op, "prepare"):
        raise ArgumentTypeError(
            "expected an op such as ct.strided_slice, an LSTM or a Network, followed by its "
            f"arguments; got {type(op).__name__}"
        )
    call = op.prepare(*args, **kwargs)
    if not isinstance(call, Call):
        raise ArgumentTypeError(f"{op} must return an extend.Call, not {type(call).__name__}")
    return call


def explain(op: Any, /, *args: Any, **kwargs: Any) -> Plan:
    """The plan for `op(*args, **kwargs)`: candidates, source, constants, arguments and dispatch."""
    return prepare_call(op, *args, **kwargs).plan
