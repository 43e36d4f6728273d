"""Network: a whole model, which is called like a function and compiled for each input shape."""

from __future__ import annotations

import difflib
import os
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core import validation
from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.core.operator import OPERATORS
from cltutor.core.selector import ForcedKernels, get_selection_version, kernel_name
from cltutor.graph.comparison import Mismatch, compare_tensor
from cltutor.graph.compiled import CompiledNetwork, Results
from cltutor.graph.compiler import compile_graph, order_passes
from cltutor.graph.constants import ConstantPool
from cltutor.graph.editor import Pass
from cltutor.graph.graph import UserKernel
from cltutor.graph.model import Model, bind_inputs
from cltutor.graph.passes import PASSES
from cltutor.graph.replacement import Replacements
from cltutor.graph.unrolling import unroll_lstm
from cltutor.opencl import drivers
from cltutor.ops.fusion.functions import FUNCTIONS
from cltutor.runtime.dispatch import retry_with_group_limit
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Operand, operand

if TYPE_CHECKING:
    import onnx

MAX_COMPILED_COUNT = 64  # plans that a network keeps; the least recently used is evicted first
MAX_PREPARED_COUNT = 4  # of those, the plans that also keep their activations' memory

type Inputs = Mapping[str, ArrayLike] | ArrayLike | None
type Names = str | Iterable[str] | None


class Network:
    """Make one with `from_onnx`."""

    def __init__(
        self,
        model: Model,
        passes: Names = None,
        replacements: Replacements | None = None,
        added_passes: Iterable[Pass] = (),
    ) -> None:
        self.model = model
        names = PASSES if passes is None else _to_names(passes)
        self.passes = tuple(validation.to_choice(name, "a pass", PASSES) for name in names)
        self._replacements = dict(replacements or {})
        self._added_passes = tuple(dict.fromkeys(added_passes))
        self._steering_inputs: set[str] = set()
        self._compiled: OrderedDict[Hashable, CompiledNetwork] = OrderedDict()
        self._pool, self._lock = ConstantPool(), threading.RLock()

    @classmethod
    def from_onnx(
        cls, path_or_model: str | os.PathLike[str] | onnx.ModelProto, passes: Names = None
    ) -> Network:
        """Import an ONNX model. `passes` names the optional passes to run; the default is all."""
        from cltutor.importers import onnx_network

        return cls(onnx_network.OnnxModel(path_or_model), passes)

    def __call__(
        self, inputs: Inputs = None, outputs: Names = None, *, kernel: ForcedKernels = None
    ) -> Results:
        """Return a Tensor for each of `outputs`, which may name any tensors of the model.

        `inputs` maps names to arrays or Tensors. For a model with one input, one array will do.
        """
        values = bind_inputs(self.model.inputs, inputs)
        return retry_with_group_limit(lambda: self._compile(values, outputs, kernel).run(values))

    def prepare(
        self,
        inputs: Inputs = None,
        outputs: Names = None,
        *,
        node: str | None = None,
        kernel: ForcedKernels = None,
    ) -> Call[Results]:
        """Return the call of the whole network, or of the launches of one `node`."""
        values = bind_inputs(self.model.inputs, inputs)
        if node is None:
            return self._compile(values, outputs, kernel).make_call(values)
        return self._compile(values, outputs, None).make_node_call(
            node, values, _check_kernel(kernel)
        )

    def add_pass(self, run_pass: Pass) -> Network:
        """Return a network that also calls `run_pass(editor)`, after `fold_constants`."""
        if not callable(run_pass):
            raise ArgumentTypeError(f"a pass is a function of a GraphEditor; got {run_pass!r}")
        return Network(self.model, self.passes, self._replacements, (*self._added_passes, run_pass))

    def replace_kernel(self, node_or_operator: Any, kernel: UserKernel) -> Network:
        """Return a network that runs `kernel`, checked, in place of the built-in one.

        Name one node, an ONNX op type such as "Conv", an operator such as "convolution", or an
        element-wise function such as "add". Replacing "lstm_elt" unrolls each LSTM.
        """
        if not all(hasattr(kernel, name) for name in ("source", "defines", "build")):
            raise ArgumentTypeError(f"kernel must be a ct.Kernel, not {type(kernel).__name__}")
        nodes = self.model.list_nodes()
        known = [*(n.name for n in nodes), *(n.op_type for n in nodes), *OPERATORS, *FUNCTIONS]
        target = _get_operator_name(node_or_operator)
        if target not in known:
            kinds = {name.lower(): name for name in known[len(nodes) :]}
            target = kinds.get(target.lower(), target)
            _check_name(target, known, "node, op type or operator")
        replacements = self._replacements | {target: kernel}
        network = Network(self.model, self.passes, replacements, self._added_passes)
        return network.add_pass(unroll_lstm) if target == "lstm_elt" else network

    def find_first_mismatch(
        self, inputs: Inputs, expected: Mapping[str, ArrayLike], tolerance: float | None = None
    ) -> Mismatch | None:
        """Return the first tensor of `expected`, in the model's order, whose values differ.

        `tolerance` is relative to a tensor's largest value: by default 1e-4, or 1e-2 for float16.
        """
        if not isinstance(expected, Mapping) or not expected:
            raise ArgumentTypeError("expected must be a dict from tensors' names to arrays")
        results = self(inputs, list(expected))
        producers = {name: node.name for node in self.model.list_nodes() for name in node.outputs}
        order = {name: index for index, name in enumerate(producers)}
        for name in sorted(expected, key=lambda name: order.get(name, -1)):
            arrays = results[name].numpy(), np.asarray(operand(expected[name], repr(name)))
            if mismatch := compare_tensor(name, producers.get(name), *arrays, tolerance):
                return mismatch
        return None

    def _compile(
        self, values: Mapping[str, Operand], outputs: Names, kernel: ForcedKernels
    ) -> CompiledNetwork:
        names = tuple(self.model.outputs) if outputs is None else _to_names(outputs)
        device, forced = drivers.current_device(), _check_kernel(kernel)

        def make_key() -> Hashable:
            shapes = tuple(value.shape for value in values.values())
            steering = tuple(np.asarray(values[n]).tobytes() for n in sorted(self._steering_inputs))
            return shapes, steering, names, device, forced, get_selection_version()

        with self._lock:
            if (key := make_key()) not in self._compiled:
                graph, steering_inputs = self.model.build_graph(values, names)
                passes = order_passes(self.passes, self._added_passes)
                plan = compile_graph(graph, passes, self._replacements, self._pool, device, forced)
                self._steering_inputs.update(steering_inputs)
                self._compiled[key := make_key()] = CompiledNetwork(plan, self._pool)
                if len(self._compiled) > MAX_COMPILED_COUNT:
                    self._compiled.popitem(last=False)
            self._compiled.move_to_end(key)
            if len(self._compiled) > MAX_PREPARED_COUNT:
                list(self._compiled.values())[-1 - MAX_PREPARED_COUNT].release_activations()
            return self._compiled[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.model, self.passes, self._replacements, self._added_passes)

    def __repr__(self) -> str:
        inputs = ", ".join(f"{name}: {spec}" for name, spec in self.model.inputs.items())
        node_count = len(self.model.list_nodes())
        return f"Network({inputs} -> {', '.join(self.model.outputs)}; {node_count} nodes)"


def _to_names(names: str | Iterable[str]) -> tuple[str, ...]:
    items = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    if not all(isinstance(name, str) for name in items):
        raise ArgumentTypeError(f"expected a name or a list of names; got {names!r}")
    return items


def _check_kernel(kernel: ForcedKernels) -> ForcedKernels:
    return kernel and kernel_name(kernel, *(operator.stage for operator in OPERATORS.values()))


def _get_operator_name(target: Any) -> str:
    """Return a name as it is, and for an operator class or its eager function the operator's."""
    if isinstance(target, str):
        return target
    for name, operator in OPERATORS.items():
        is_defined_with = getattr(target, "__module__", None) == operator.__module__
        if is_defined_with and callable(target):
            return name
    raise ArgumentTypeError(f"expected the name of a node or an operator; got {target!r}")


def _check_name(name: str, known: list[str], description: str) -> None:
    if name not in known:
        similar = difflib.get_close_matches(name, set(known), cutoff=0.3)
        raise ArgumentError(f"the model has no {description} {name!r}; the closest are {similar}")
