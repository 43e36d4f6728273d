"""Copy pyopencl's images and samplers to the worker and back, for calls with check=False."""

from typing import Any

import numpy as np

from cltutor.core.errors import SignatureError
from cltutor.opencl.binding import cl
from cltutor.opencl.context import Context
from cltutor.tracer.program import Image, Sampler

_bindings: Any = cl._cl  # cl.enqueue_copy rejects one-dimensional images


def read_image(image: Any) -> Image:
    """Return a copy of the pyopencl Image `image`."""
    extents = (image.width, image.height, image.depth, image.array_size)
    pixels = np.empty(np.prod(_get_region(image)) * image.element_size, np.uint8)
    queue = cl.CommandQueue(image.context)
    _bindings._enqueue_read_image(queue, image, (0, 0, 0), _get_region(image), pixels)
    channels = image.format.channel_order, image.format.channel_data_type
    return Image(image.type, channels, extents, pixels)


def write_image(image: Any, pixels: np.ndarray) -> None:
    queue = cl.CommandQueue(image.context)
    _bindings._enqueue_write_image(queue, image, (0, 0, 0), _get_region(image), pixels)


def create_object(context: Context, value: Image | Sampler) -> Any:
    """Return the pyopencl Image or Sampler that `value` describes."""
    try:
        if isinstance(value, Sampler):
            return cl.Sampler(context.handle, *value)
        flags = cl.mem_flags.READ_WRITE
        descriptor: Any = cl.ImageDescriptor()
        descriptor.image_type, descriptor.pitches = value.type, (0, 0)
        descriptor.shape, descriptor.array_size = value.extents[:3], value.extents[3]
        is_buffer = value.type == cl.mem_object_type.IMAGE1D_BUFFER
        buffer = cl.Buffer(context.handle, flags, value.pixels.nbytes) if is_buffer else None
        descriptor.buffer = buffer  # which does not keep `buffer` alive
        image = cl.Image(context.handle, flags, cl.ImageFormat(*value.channels), desc=descriptor)
    except cl.Error as error:
        raise SignatureError(f"{context.device} lacks this kind of image: {error}") from None
    write_image(image, value.pixels)
    return image


def _get_region(image: Any) -> tuple[int, ...]:
    extents = (image.width, image.height, image.depth, image.array_size)
    return (*filter(None, extents), 1, 1)[:3]
