"""The host code of the primitives' GPU kernels. Importing this package registers them."""

# ruff: noqa: F401
from cltutor.ops.gpu import attention, convolution, gemm, reductions
