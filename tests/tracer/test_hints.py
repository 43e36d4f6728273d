"""Mistakes of someone who knows NumPy and little C, made in a kernel of their own."""

import numpy as np
import pytest

import cltutor as ct
from cltutor.core.resources import KERNEL_DIRECTORY
from cltutor.tracer import hints

# A kernel's body, or a whole source, and what its error or warning must say.
BUILD_ERRORS = {
    "int local = 1;": "`local` is a reserved word",
    "int half = n / 2;": "`half` is a reserved word",
    "const int j = 1, global = 2;": "`global` is a reserved word",
    "# copy one element": "A comment starts with `//`",
    "# if it is large": "A comment starts with `//`",
    "out[i] = x[i]; # copy": "A comment starts with `//`",
    '"""Copy x."""': "no docstrings",
    "out[i] = pow(2.0, x[i]);": "A float is written `2.0f`",
    "out[i] = max(x[i], 0);": "must all have one type",
    "out[i] = min(get_global_id(0), n);": "Store it in an `int` first",
    "out[i] = sqrt(n);": "`sqrt` takes floats",
    "out[i] = abs(x[i]);": "call `fabs`",
    "out[i] = max(x[i], x[0], x[1]);": "exactly two values",
    "out[i] = x[i] ** 2;": "C has no `**`",
    "out[i] = x[i] ^ 2;": "not a power",
    "out[i] = x[i] % 2;": "`fmod(a, b)`",
    "int h = n // 2;\nout[i] = h;": "`//` starts a comment",
    "out[i] = (n - i) // x[i];": "`//` starts a comment",
    "out[i // 2] = x[i];": "`//` starts a comment",
    "out[i] = x[i]": "A statement ends with `;`",
    "for k in range(n): out[k] = 0;": "for (int k = 0; k < n; k++)",
    "for (int k = 0, k < n, k++) out[k] = 0;": "separated by `;`",
    "for (k = 0; k < n; k++) out[k] = 0;": "A new variable needs a type",
    "if i < n: out[i] = 0;": "condition in parentheses",
    "if (i < n): out[i] = 0;": "C has no colon",
    "if (i < n) out[i] = 0; elif (i == n) out[0] = 1;": "`else if`",
    "if (i < n and i > 0) out[i] = 0;": "`&&`",
    "if (not i) out[i] = 0;": "`not` as `!`",
    "if (i = 0) out[i] = 0;": "To compare, write `==`",
    "if (i =< n) out[i] = 0;": "written `<=`",
    "out[i] = x[i] if x[i] > 0 else 0;": "`condition ? a : b`",
    "bool found = True;": "`True` as `true`",
    "out[i] = np.exp(x[i]);": "no Python modules",
    "out[i] = maximum(x[i], 0);": "`maximum` as `fmax`",
    "out[i] = len(x);": "does not know its length",
    "out[i] = x.shape[0];": "does not know its shape",
    "out[i] = sum(x);": "Write a loop",
    "sum = x[i];": "A new variable needs a type",
    "out[i] = x[i:n];": "no slices",
    "out[i] = x[i][n];": "takes one index",
    "out[i] = x(i);": "square brackets",
    "out = x + x;": "Index it",
    "out[i] = exp(x);": "Index it",
    "out[i] = x @ x;": "C has no `@`",
    "out[i] = float(n);": "`(float)value`",
    "out[i] = x[i].astype(float);": "`(float)value`",
    "float32 v = x[i];": "`float32` as `float`",
    "float k = get_global_id(0); out[k] = 0;": "An index must be an integer",
    "float row[n];": "known at build time",
    "float row[3] = [1, 2, 3];": "C has no lists",
    "return x[i];": "returns no value",
    "print(i);": "`printf(",
    "int j = get_global_id();": "`get_global_id(0)`",
    "int j = get_global_ID(0);": "Did you mean `get_global_id`?",
    "out[i] = X[i];": "Did you mean `x`?",
    "int i = 0;": "already declared",
    "i += 1;": "`i` is declared `const`",
    "x[i] = out[i];": "`x` is declared `const`",
    "if (i < n) { float v = 1; } out[i] = v;": "only inside the block",
    "for (int k = 0; k < n; k++) out[k] = 0; out[k] = 1;": "only inside the block",
    "out[i] = 2x[i];": "needs a `*`",
    "out[i] = 1f;": "`1.0f`",
    "out[i] = x[i] − 2;": "`−` is not a character of C",
    "if (i < n) { out[i] = 0;": "A `{` has no matching `}`",
    "float twice(float v) { return 2 * v; }": "no nested functions",
    "__local float tile[4] = {0};": "filled by the work-items",
    "atomic_add(&out[0], 1.0f);": "none for floats",
    "#include <math.h>": "needs no standard header",
    "__kernel void f(float* x) { }": "`__global float* x`",
    "__kernel void f(__global float x) { }": "needs a `*`",
    "__kernel void f(x, out) { }": "Each parameter needs a type",
    "__kernel void f(__global float* x, int local) { }": "`local` is a reserved word",
    "__kernel f(__global float* x) { }": "`__kernel void`",
    "void f(__global float* x) { }": "starts with `__kernel void`",
    "#define N = 4\n__kernel void f(__global float* x) { *x = N; }": "no `=` and no `;`",
    "__kernel void f(__global int* x) { *x = g(); }\nint g() { return 1; }": "further down",
}
WARNINGS = {
    "out[i, n] = x[i];": "ignores all but the last index",
    "if (i < n); out[i] = 0;": "Remove that `;`",
    "if (i < n)\n    out[i] = 0;\n    out[0] = 1;": "not part of the `if`",
    "out[i] = 1 / 2 * x[i];": "`1.0f / 2`",
    "out[i] = i / n;": "`(float)i / n`",
    "int total = 0; total += x[i]; out[i] = total;": "`total` is an int",
    "float total; total += x[i]; out[i] = total;": "`total` is read before it is set",
    "float a = 1, b = 2; a, b = b, a;": "no tuple assignment",
    "out[i] == x[i];": "To assign, write `=`",
    "if (out[i] = 1) out[0] = 0;": "To compare, write `==`",
    "out[i] =+ x[i];": "write `+=`",
    "if (i & 1 == 0) out[i] = 0;": "Use parentheses",
    "out[i] = sizeof(x) / sizeof(x[0]);": "does not know its length",
}
FAULTS = {
    "out[i] = x[-1];": "does not count from the end",
    "out[i] = x[i + 1];": "The index is too large",
    "float own[2]; own[i] = x[i]; out[i] = own[i];": "`own` is too short",
    "out[get_local_id(0)] = x[i];": "local id standing in",
    "out[get_global_id(1)] = x[i];": "The first dimension is 0",
    "out[0] += x[i];": "use an atomic",
    "__local float tile[4]; tile[i] = x[i];": "Use the local id",
    "__local float tile[4]; out[i] = tile[i % 4];": "stores nothing in `tile`",
}
# Errors that resemble a mistake above, and are not that mistake.
UNEXPLAINED_ERRORS = [
    "out[i] = undefined_name;",
    "out[i] = x[i] +;  // i and n, or 0 <= i < n",
    "out[i] = (i < n ? x[i] : ) ;",
    "out[i] = sum + 1;",
    'printf("a and b ** 2; # x[1:2]") +;',
]


def make_source(text):
    if "void f(" in text or "__kernel" in text:
        return text
    header = "__kernel void f(__global const float* x, __global float* out, int n)"
    return f"{header}\n{{\nconst int i = get_global_id(0);\n{text}\n}}\n"


@pytest.mark.parametrize(("text", "expected"), BUILD_ERRORS.items())
def test_a_build_error_names_the_mistake(text, expected):
    with pytest.raises(ct.KernelError) as raised:
        ct.Kernel(make_source(text)).build()
    assert expected in str(raised.value)


@pytest.mark.parametrize(("text", "expected"), WARNINGS.items())
def test_a_warning_names_the_mistake(text, expected):
    assert expected in "".join(ct.Kernel(make_source(text)).warnings)


def test_a_header_name_is_not_taken_for_a_chained_comparison():
    source = "#define NAME <twice.cl>\n#if __has_include(<absent.h>)\n#endif\n"
    assert not ct.Kernel(source + make_source("out[i] = x[i];")).warnings


def test_a_chained_comparison_is_named_whether_or_not_the_driver_builds_it():
    try:
        text = "".join(ct.Kernel(make_source("if (0 <= i < n) out[i] = x[i];")).warnings)
    except ct.KernelError as error:
        text = str(error)
    assert "`a <= b && b < c`" in text


@pytest.mark.parametrize(("text", "expected"), FAULTS.items())
def test_a_fault_names_the_mistake(text, expected):
    x = np.arange(8, dtype=np.float32)
    with pytest.raises(ct.KernelError) as raised:
        ct.Kernel(make_source(text))(x, x.copy(), 8, global_size=8, local_size=4)
    assert expected in str(raised.value)


@pytest.mark.parametrize("text", UNEXPLAINED_ERRORS)
def test_no_false_cause_is_offered(text):
    with pytest.raises(ct.KernelError) as raised:
        ct.Kernel(make_source(text)).build()
    assert {diagnostic.advice for diagnostic in raised.value.diagnostics} == {""}


def test_right_kernels_have_no_source_mistake():
    paths = [path for path in KERNEL_DIRECTORY.rglob("*.*") if path.parent.name != "exercises"]
    sources = [path.read_text("utf-8") for path in paths]
    sources.append(
        "#include <complex-types.h>\n"
        "a = b << c > d; a = p->x < q->x; a = (b < c) < d; a = b < c ? d : e > f; a = x * 1 / 2;"
        'a = (float)1 / 2; a = 1 / 2.0f; a = -1; printf("0 <= i < n"); // 0 <= i < n'
    )
    assert [mistake for source in sources for mistake in hints.find_source_mistakes(source)] == []
