"""What Winograd's kernels share on the host: the windows that they accept, and their patches."""

import math

from cltutor.core.descriptor import Desc
from cltutor.ops.convolution.operator import Convolution


def decline_window(operator: Convolution) -> str | None:
    window = operator.window
    if window.shape != (3, 3) or max(*window.strides, *window.dilations, operator.groups) > 1:
        return "it needs a 3x3 window with stride 1, dilation 1 and one group"
    return None


def compute_patches_shape(output: Desc, patch_size: int) -> tuple[int, ...]:
    """Return the number of images, and of patches along y and x."""
    return (output.shape[0], *(math.ceil(size / patch_size) for size in output.shape[2:]))


def count_patches(output: Desc, patch_size: int) -> int:
    return math.prod(compute_patches_shape(output, patch_size))
