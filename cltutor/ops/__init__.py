"""The built-in operators. Importing this package registers each operator and its kernels."""

# ruff: noqa: F401
from cltutor.ops import (
    attention,
    concatenation,
    eltwise,
    gemm,
    gpu,
    index_check,
    index_select,
    layer_norm,
    lstm_elt,
    pad,
    planar_window,
    pooling,
    reduce,
    reorder,
    reshape,
    softmax,
    strided_slice,
    transpose,
)
from cltutor.ops.convolution import winograd
from cltutor.ops.lstm import cpu, examples
from cltutor.ops.lstm import gpu as lstm_gpu
