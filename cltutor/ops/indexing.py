"""How the primitives' kernels address a tensor of any rank, layout and padding.

A kernel has six coordinates, (b, f, w, z, y, x). `axes` says which of them runs along each axis
of a tensor. A tensor with fewer axes takes the last letters, as in NumPy's broadcasting.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from cltutor.core import jit, validation
from cltutor.core.descriptor import BLOCK, C_TYPES, Desc
from cltutor.core.errors import ArgumentError

Constants = dict[str, jit.Constant]


def get_pitches(desc: Desc, axes: str) -> dict[str, int]:
    """Return the pitch along each letter. An axis of size 1 is left out, which broadcasts it."""
    letters = axes[len(axes) - len(desc.shape) :]
    named_axes = zip(letters, desc.axes, desc.shape, strict=True)
    return {letter: desc.pitches[axis] for letter, axis, size in named_axes if size > 1}


def get_blocked_letter(desc: Desc, axes: str) -> str | None:
    """Return the letter along which `desc` is cut into blocks, and so has no single pitch."""
    has_blocks = desc.blocked and len(desc.shape) > 1 and desc.shape[1] > 1
    return axes[len(axes) - len(desc.shape) + 1] if has_blocks else None


def get_trailing_axes(desc: Desc) -> str:
    """Return letters for the axes of `desc` that end in x, which is the innermost loop."""
    return desc.axes if len(desc.shape) >= 4 else "bfyx"[4 - len(desc.shape) :]


def get_batch_axes(batch_shape: tuple[int, ...]) -> str:
    """Return the letters of the axes that come before those of a matrix, y and x."""
    return ("", "f", "bf", "bfz", "bfwz")[len(batch_shape)]


def make_index_constants(prefix: str, desc: Desc, axes: str, lane_axis: str = "") -> Constants:
    """Return TYPE, OFFSET, the pitches and GET_INDEX(b, f, w, z, y, x), each after `prefix`.

    A kernel whose vectors run along `lane_axis` also gets LANE_PITCH and HAS_WHOLE_VECTORS.
    """
    constants: Constants = {"TYPE": C_TYPES[desc.dtype.name], "OFFSET": desc.offset}
    pitches = get_pitches(desc, axes)
    blocked_letter = get_blocked_letter(desc, axes)
    terms = [f"{prefix}_OFFSET"]
    for letter in _list_used_letters(axes):
        if letter == blocked_letter:
            constants["FIRST_LANE"] = desc.padding[1][0] % BLOCK or jit.Fixed(0)
            constants["BLOCK_PITCH"] = desc.block_pitch
            terms.append(f"BLOCK_OFFSET({letter}, {prefix}_FIRST_LANE, {prefix}_BLOCK_PITCH)")
        else:
            name = f"{jit.AXIS_NAMES[letter]}_PITCH"
            constants[name] = pitches.get(letter, 0)
            terms.append(f"({letter}) * {prefix}_{name}")
    if lane_axis:
        pitch = pitches.get(lane_axis, 0)
        constants["LANE_PITCH"] = jit.Fixed(pitch) if pitch <= 1 else pitch
        constants["HAS_WHOLE_VECTORS"] = lane_axis == blocked_letter
    constants["GET_INDEX(b, f, w, z, y, x)"] = f"({' + '.join(terms)})"
    return {f"{prefix}_{name}": value for name, value in constants.items()}


def make_optional_constants(
    prefix: str, desc: Desc | None, axes: str, lane_axis: str = ""
) -> Constants:
    """Return clDNN's flag for an optional operand, such as BIAS_TERM, and its index constants."""
    constants = make_index_constants(prefix, desc, axes, lane_axis) if desc else {}
    return {f"{prefix}_TERM": bool(desc), **constants}


def make_size_constants(prefix: str, shape: tuple[int, ...], axes: str) -> Constants:
    """Return the size along each of the six coordinates, such as SIZE_X, and LENGTH."""
    sizes: Mapping[str, int] = dict(zip(axes, shape, strict=True))
    used = _list_used_letters(axes)
    constants: Constants = {
        f"{prefix}_{name}": sizes.get(letter, 1) if letter in used else jit.Fixed(1)
        for letter, name in jit.SIZE_NAMES.items()
    }
    return constants | {f"{prefix}_LENGTH": math.prod(shape)}


def _list_used_letters(axes: str) -> list[str]:
    """b, f, y and x are always included, so that ranks 0 to 4 share a build."""
    return [letter for letter in jit.AXIS_NAMES if letter in "bfyx" + axes]


def normalize_axes(axes: Iterable[int | str], desc: Desc) -> tuple[int, ...]:
    """Return the index of each of `axes` in `desc`."""
    indices = tuple(map(desc.get_axis_index, axes))
    if len(set(indices)) < len(indices):
        raise ArgumentError(f"axes {axes} name one axis of shape {desc.shape} twice")
    return indices


def parse_axes(axes: object, desc: Desc) -> tuple[int, ...]:
    """Return the axes of an eager call: numbers or letters, or None for all."""
    if axes is None:
        return tuple(range(len(desc.shape)))
    entries = list(axes.strip()) if isinstance(axes, str) else validation.to_list(axes)
    return normalize_axes(entries, desc)


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ArgumentError(
            f"shapes {' and '.join(map(str, shapes))} do not broadcast: counted from the last "
            "axis, sizes must be equal or 1"
        ) from None


def check_broadcast(name: str, desc: Desc | None, shape: tuple[int, ...]) -> None:
    """Raise ArgumentError unless the optional operand `name` broadcasts to `shape`."""
    if desc and broadcast_shapes(desc.shape, shape) != shape:
        raise ArgumentError(f"{name} has shape {desc.shape}, which does not broadcast to {shape}")
