"""Generate the macros through which a kernel applies a chain before it stores a value.

FUSED_OPS_DECLS                        the chain's buffer parameters
FUSED_OPS(value, b, f, w, z, y, x)     statements that apply the chain at that output position
FUSED_OPS_RESULT                       the variable that then holds the result
"""

import math
from collections.abc import Sequence

import numpy as np

from cltutor.core.descriptor import C_TYPES, Desc
from cltutor.ops.fusion.chain import (
    BOOL,
    Chain,
    FusedOp,
    Input,
    OpTypes,
    Scalar,
    Source,
    infer_types,
)
from cltutor.ops.fusion.functions import FUNCTIONS
from cltutor.ops.indexing import Constants, make_index_constants

_POWERS: dict[float, str] = {2: "{0} * {0}", 3: "{0} * {0} * {0}"}  # far faster than pow


def get_register_type(dtype: np.dtype) -> str:
    """Return the C type in which kernels compute on elements of `dtype`."""
    return "float" if dtype.kind == "f" else C_TYPES[dtype.name]


def generate_fused_ops(
    chain: Chain, value_dtype: np.dtype, inputs: Sequence[Desc], axes: str, lane_axis: str = ""
) -> Constants:
    """Return the constants for `chain`. Its `inputs` broadcast to an output with these `axes`.

    With a `lane_axis`, the value and each operand are vectors of 16 floats along that axis.
    """

    def get_type(dtype: np.dtype) -> str:
        return "float16" if lane_axis else get_register_type(dtype)

    constants: Constants = {"HAS_FUSED_OPS": bool(chain)}
    statements = []
    for index, desc in enumerate(inputs):
        prefix = f"FUSED_INPUT{index}"
        constants |= make_index_constants(prefix, desc, axes, lane_axis)
        macro = "READ_LANES" if lane_axis else "READ"
        load = f"{macro}({prefix}, fused_input{index}, b, f, w, z, y, x)"
        statements.append(f"const {get_type(desc.dtype)} operand{index} = {load};")

    types = infer_types(chain, value_dtype, [desc.dtype for desc in inputs])
    for number, op in enumerate(chain, 1):
        dtype, result_dtype = types[number]
        variables = [_name_source(source, dtype, constants) for source in op.arguments]
        expression = _format_call(op, variables, get_type(dtype), types[number])
        statements.append(f"const {get_type(result_dtype)} result{number} = {expression};")

    declarations = (
        f"__global const FUSED_INPUT{index}_TYPE* fused_input{index}, "
        for index in range(len(inputs))
    )
    return constants | {
        "FUSED_OPS_DECLS": "".join(declarations),
        "FUSED_OPS(value, b, f, w, z, y, x)": " \\\n    ".join(
            [f"const {get_type(value_dtype)} result0 = value;", *statements]
        ),
        "FUSED_OPS_RESULT": f"result{len(chain)}",
    }


def _name_source(source: Source, dtype: np.dtype, constants: Constants) -> str:
    """Return the variable for `source`. A scalar becomes a constant, so that it needs no build."""
    if not isinstance(source, Scalar):
        return f"{'operand' if isinstance(source, Input) else 'result'}{source.index}"
    name = f"FUSED_SCALAR{sum(key.startswith('FUSED_SCALAR') for key in constants)}"
    if dtype.kind != "f":
        constants[name] = int(np.array(source.value, dtype).astype(np.int64))
        return name
    with np.errstate(over="ignore"):
        value = float(dtype.type(source.value))
    # -0.0 equals 0.0, so as an argument it would not be seen to have changed.
    constants[name] = "(-0.0f)" if value == 0 and math.copysign(1, value) < 0 else value
    return name


def _format_call(op: FusedOp, variables: list[str], c_type: str, types: OpTypes) -> str:
    function, (dtype, result_dtype) = FUNCTIONS[op.function], types
    template = str(function.for_floats if dtype.kind == "f" else function.for_integers)
    if c_type == "float16":
        template = function.for_vectors or template
    if all(isinstance(a, Scalar) and not math.isnan(a.value) for a in op.arguments[1:]):
        template = function.for_bounds or template
    arguments = [f"({name} != 0)" if dtype == BOOL else f"(({c_type}){name})" for name in variables]
    if op.function == "where":
        arguments[0] = f"({variables[0]} != 0)"
    elif op.function == "pow" and dtype.kind == "f":
        if result_dtype.kind != "f":  # ONNX's integer base with a float exponent
            return f"RAISE_INTEGER_TO_FLOAT({variables[0]}, {arguments[1]})"
        if isinstance(exponent := op.arguments[1], Scalar):
            template = _POWERS.get(exponent.value, template)
    expression = template.format(*arguments, T=c_type)
    if result_dtype == BOOL:
        return f"({expression}) != 0"
    if op.function == "cast" and result_dtype == np.float16:
        return f"round_to_half({expression})"
    return expression
