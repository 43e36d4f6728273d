"""Call a learner's kernel with a node's own plain signature, or with the complete one.

The complete signature has every optional operand, so one kernel can serve all nodes of an operator.
"""

from dataclasses import replace

import numpy as np

from cltutor.core import jit
from cltutor.core.descriptor import describe_dense
from cltutor.core.errors import ArgumentError
from cltutor.core.operator import Operator, OptionalDescs
from cltutor.core.plan import Plan
from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Node, UserKernel
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.eltwise import Eltwise
from cltutor.ops.fusion.chain import Input, Scalar
from cltutor.ops.lstm_elt import LSTMElement
from cltutor.ops.plain_signature import PlainSignature, describe_repeats
from cltutor.ops.primitive import Primitive

NEUTRAL_VALUES = {"bias": 0, "c": 0, "mask": 0, "value": 0, "scale": 1}  # for each optional operand


def add_omitted_operands(editor: GraphEditor, node: Node, kernel: UserKernel) -> Node:
    """Return `node` with a constant for each operand that only `kernel` has a parameter for."""
    operator, output = node.operator, editor.descs[node.output]
    if _select_signature(operator, node.get_input_descs(editor.descs), kernel):
        return node

    def add_constant(role: str, value: float, shape: tuple[int, ...] = ()) -> str:
        return editor.add_constant(f"{node.name}/{role}", np.full(shape, value, output.dtype))

    if isinstance(operator, Eltwise):  # its constant arguments become buffers
        (op,) = operator.fused_ops
        inputs = [
            node.inputs[source.index]
            if isinstance(source, Input)
            else add_constant("scalar", source.value)
            for source in op.arguments
            if isinstance(source, Input | Scalar)
        ]
        op = replace(op, arguments=tuple(map(Input, range(len(inputs)))))
        operator = replace(operator, fused_ops=(op,))
    else:
        shape = output.shape[1:2] if isinstance(operator, Convolution) else ()
        inputs = [
            name or add_constant(role, NEUTRAL_VALUES[role], shape)
            for role, name in zip(operator.input_names, node.inputs, strict=True)
        ]
    completed = replace(node, operator=operator, inputs=tuple(inputs))
    descs = completed.get_input_descs(editor.descs)
    if not _select_signature(operator, descs, kernel):
        own = list_signatures(node.operator, node.get_input_descs(editor.descs))[0]
        prototypes = (s.format(kernel.name) for s in (own, list_signatures(operator, descs)[-1]))
        raise ArgumentError(
            f"{kernel.name} has {len(kernel.parameters)} parameters, but it must be\n"
            + "\nor\n".join(dict.fromkeys(prototypes))
        )
    editor.set_node(completed)
    return completed


def plan_user_kernel(operator: Operator, inputs: OptionalDescs, kernel: UserKernel) -> Plan:
    """Return the plan of a node that has been through `add_omitted_operands`."""
    dense = tuple(desc and describe_dense(desc.shape, desc.dtype) for desc in inputs)
    signature = _select_signature(operator, dense, kernel)
    assert signature
    plan = signature.make_plan(kernel.name, kernel.source)
    defines = {name: jit.to_constant(value, name) for name, value in kernel.defines.items()}
    launches = tuple(replace(s, constants={**defines, **s.constants}) for s in plan.launches)
    return replace(plan, launches=launches).with_flops(operator.count_flops(inputs))


def _select_signature(
    operator: Operator, inputs: OptionalDescs, kernel: UserKernel
) -> PlainSignature | None:
    signatures = list_signatures(operator, inputs)
    return next((s for s in signatures if s.parameter_count == len(kernel.parameters)), None)


def list_signatures(operator: Operator, inputs: OptionalDescs) -> list[PlainSignature]:
    """An eltwise with no constant argument has a second form, which broadcasts every input."""
    assert isinstance(operator, Primitive | LSTMElement)
    signature = operator.get_plain_signature(inputs)
    if not isinstance(operator, Eltwise) or "scalar0" in signature.scalars:
        return [signature]
    output = signature.buffers["output"]
    repeats = describe_repeats(dict(zip(operator.input_names, inputs, strict=True)), output)
    return [signature, replace(signature, scalars={"length": output.size, **repeats})]
