"""The element-wise functions, as OpenCL C. kernels/include/functions.h has the helpers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    """In the expressions, {0}, {1} and {2} are variables of one type, and {T} is that type."""

    for_floats: str | None  # valid for vectors too; None if the arguments are converted to bool
    for_integers: str | None = None  # None if integer arguments are converted to float
    returns_bool: bool = False
    for_vectors: str | None = None  # a faster form of `for_floats`, from lanes.h
    for_bounds: str | None = None  # a faster form, if the later arguments are numbers and not NaN

    @property
    def argument_count(self) -> int:
        return sum(
            f"{{{index}}}" in str(self.for_floats or self.for_integers) for index in range(3)
        )


def _for_any_type(expression: str, returns_bool: bool = False) -> Function:
    return Function(expression, expression, returns_bool)


def _for_extreme(expression: str) -> Function:
    for_bounds = expression.replace("MAXIMUM", "AT_LEAST").replace("MINIMUM", "AT_MOST")
    return Function(expression, expression, for_bounds=for_bounds)


def _for_arithmetic(symbol: str) -> Function:
    """Signed overflow is undefined in C, so integers wrap around as unsigned ones."""
    return Function(f"{{0}} {symbol} {{1}}", f"(ulong){{0}} {symbol} (ulong){{1}}")


FUNCTIONS = {
    "identity": _for_any_type("{0}"),
    "cast": _for_any_type("{0}"),
    "add": _for_arithmetic("+"),
    "sub": _for_arithmetic("-"),
    "mul": _for_arithmetic("*"),
    "div": Function("{0} / {1}", "DIVIDE_INTEGERS({0}, {1})"),
    "true_div": Function("{0} / {1}"),
    "floor_div": Function("FLOOR_DIVIDE({T}, {0}, {1})", "FLOOR_DIVIDE_INTEGERS({0}, {1})"),
    "mod": Function("MODULO({T}, {0}, {1})", "MODULO_INTEGERS({0}, {1})"),
    "pow": Function("pow({0}, {1})", "raise_integer({0}, {1})"),
    "neg": Function("-{0}", "0 - (ulong){0}"),
    "abs": Function("fabs({0})", "abs({0})"),
    "floor": Function("floor({0})", "{0}"),
    "ceil": Function("ceil({0})", "{0}"),
    "max": _for_extreme("MAXIMUM({0}, {1})"),
    "min": _for_extreme("MINIMUM({0}, {1})"),
    "clip": _for_extreme("MINIMUM(MAXIMUM({0}, {1}), {2})"),
    "relu": _for_any_type("{0} < ({T})0 ? ({T})0 : {0}"),
    "leaky_relu": _for_any_type("{0} < ({T})0 ? {0} * {1} : {0}"),
    **{name: Function(f"{name}({{0}})") for name in ("exp", "log", "sqrt", "sin", "cos", "erf")},
    "tanh": Function("tanh({0})", for_vectors="tanh_lanes({0})"),
    "reciprocal": Function("1.0f / {0}"),
    "sigmoid": Function("1.0f / (1.0f + exp(-{0}))", for_vectors="sigmoid_lanes({0})"),
    "softplus": Function("fmax({0}, 0.0f) + log1p(exp(-fabs({0})))"),
    "gelu": Function("0.5f * {0} * (1.0f + erf({0} * 0.70710678f))", for_vectors="gelu_lanes({0})"),
    "gelu_tanh": Function(
        "{0} / (1.0f + exp({0} * (-1.59576912f - 0.07135482f * {0} * {0})))",
        for_vectors="{0} * sigmoid_lanes({0} * (1.59576912f + 0.07135482f * {0} * {0}))",
    ),
    "hard_sigmoid": Function("SATURATE({T}, {0} * {1} + {2})"),
    "hard_swish": Function("{0} * SATURATE({T}, {0} * (1.0f / 6.0f) + 0.5f)"),
    "equal": _for_any_type("{0} == {1}", returns_bool=True),
    "not_equal": _for_any_type("{0} != {1}", returns_bool=True),
    "less": _for_any_type("{0} < {1}", returns_bool=True),
    "less_equal": _for_any_type("{0} <= {1}", returns_bool=True),
    "greater": _for_any_type("{0} > {1}", returns_bool=True),
    "greater_equal": _for_any_type("{0} >= {1}", returns_bool=True),
    "is_nan": Function("isnan({0})", returns_bool=True),
    "not": Function(None, "!{0}"),
    "and": Function(None, "{0} & {1}"),
    "or": Function(None, "{0} | {1}"),
    "xor": Function(None, "{0} ^ {1}"),
    "where": _for_any_type("{0} ? {1} : {2}"),  # its first argument is converted to bool
}
