"""The arrays that a Kernel takes, and the check of their layout against its parameters."""

import array

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import cltypes
from pyopencl.array import to_device

import cltutor as ct
from cltutor.opencl import drivers

ADD = ct.Kernel("""__kernel void add(__global float* a, __global const float* bias) {
    int i = get_global_id(0);
    a[i] += bias ? bias[i] : 100;
}""")
MIXED = ct.Kernel("""
typedef struct { int tag; float2 speed; } Particle;
typedef struct { char flag; Particle pair[2]; } Cell;
__kernel void mixed(__global float2* z, __global char* bytes, __global uchar* pixels,
                    __global float3* points, __global Particle* particles, Cell cell, float2 by) {
    z[1] = z[1].yx * by;
    ((__global float*)bytes)[1] += 1;
    pixels[0] = points[1].z;
    particles[1].speed = particles[0].speed + cell.pair[1].speed;
}""")
PARTICLE = np.dtype([("tag", "i4"), ("padding", "i4"), ("speed", "f4", 2)])
CELL = np.dtype({"names": ["flag", "pair"], "formats": ["i1", (PARTICLE, 2)], "offsets": [0, 8]})


def make_arguments():
    particles, cell = np.zeros(2, PARTICLE), np.zeros((), CELL)
    particles["speed"][0], cell["pair"]["speed"][1] = (1, 2), (10, 20)
    return {
        "z": np.array([0, 1 + 2j], np.complex64),
        "bytes": np.float32([1.5, 2.5]),
        "pixels": np.zeros(1, np.uint8),
        "points": np.arange(8, dtype=np.float32).reshape(2, 4),
        "particles": particles,
        "cell": cell,
        "by": 3 + 5j,
    }


def test_complex_numbers_bytes_and_records_are_passed_as_they_lie():
    arguments = make_arguments()
    trace = MIXED.trace(*arguments.values(), global_size=1)
    assert arguments["z"].tolist() == trace.result["z"].tolist() == [0, 6 + 5j]
    assert arguments["bytes"].tolist() == [1.5, 3.5]
    assert arguments["pixels"].tolist() == [6]
    assert arguments["particles"]["speed"].tolist() == [[1, 2], [11, 22]]


@pytest.mark.parametrize(
    "dtype",
    [
        {"names": ["id", "v"], "formats": ["i4", "c8"], "offsets": [0, 8]},
        {"names": ["tag", "speed"], "formats": ["i4", cltypes.float2], "offsets": [0, 8]},
        [("tag", "i4"), ("", "V4"), ("vx", "f4"), ("vy", "f4")],
        PARTICLE.newbyteorder(">"),
    ],
)
def test_other_spellings_of_a_struct_are_accepted(dtype):
    particles = np.zeros(2, dtype)
    MIXED(*(make_arguments() | {"particles": particles}).values(), global_size=1)
    float_type = particles.dtype[0].byteorder + "f4"
    assert particles.view(float_type)[6:].tolist() == [10, 20]


MISPLACED = np.dtype({"names": ["tag", "speed"], "formats": ["i4", ("f4", 2)], "itemsize": 16})
NESTED = np.dtype({"names": ["flag", "pair"], "formats": ["i1", (MISPLACED, 2)], "offsets": [0, 8]})


@pytest.mark.parametrize(
    ("name", "value", "pattern"),
    [
        ("particles", np.zeros(2, MISPLACED), "speed is at byte 8 .* but at byte 4"),
        ("particles", np.zeros(2, "i4, 2f4"), "speed is at byte 8 .* but at byte 4"),
        ("particles", np.zeros(2, "i4, i4, 2i4"), r"speed\[0\] is float32 .* has int32"),
        ("particles", np.zeros(2, "i4, i4, 2f4, f8"), "records of 16 bytes, but got 24"),
        ("particles", np.zeros(4), "records of 16 bytes, but got 32 bytes of float64"),
        ("cell", np.zeros((), NESTED), r"pair\.speed is at byte 16 .* but at byte 12"),
        ("points", np.zeros((4, 3), np.float32), "float3 has one lane of padding"),
        ("pixels", np.arange(4), "needs uint8 elements, but got int64"),
        ("z", np.zeros(2, np.complex128), "needs float32 elements, but got complex128"),
    ],
)
def test_a_different_layout_is_an_error(name, value, pattern):
    with pytest.raises(ct.KernelError, match=f"parameter {name} .*{pattern}"):
        MIXED(*(make_arguments() | {name: value}).values(), global_size=1)


def test_the_advised_dtype_fits():
    particles = np.zeros(2, MIXED.parameters[4].layout)
    MIXED(*(make_arguments() | {"particles": particles}).values(), global_size=1)
    assert particles["speed"].tolist() == [[0, 0], [10, 20]]


@pytest.mark.parametrize("check", [True, False])
def test_none_and_global_offset(check):
    a = array.array("f", [1, 2, 3])
    ADD(a, None, global_size=2, global_offset=1, check=check)
    assert a.tolist() == [1, 102, 103]


def test_pyopencl_arrays_and_buffers():
    context, values = drivers.get_context(), np.float32([1, 2, 3, 4])
    a = to_device(context.queue, values)
    buffer = cl.Buffer(context.handle, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    ADD(a[1:], buffer, global_size=3)
    ADD(buffer, a, global_size=4)
    cl.enqueue_copy(context.queue, values, buffer)
    assert (a.get().tolist(), values.tolist()) == ([1, 3, 5, 7], [2, 5, 8, 11])
    with pytest.raises(ct.KernelError, match="must be contiguous"):
        ADD(a[::2], None, global_size=2)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    a = torch.zeros(2, 2, requires_grad=True)
    ADD(a.T, torch.arange(4.0), global_size=4)
    assert a.tolist() == [[0, 2], [1, 3]]
    with pytest.raises(ct.KernelError, match="a and bias overlap"):
        ADD(a, a[1], global_size=2)
    with pytest.raises(ct.KernelError, match="needs float32 elements, but got int64"):
        ADD(a, torch.arange(4), global_size=4)


def test_a_reshaped_array_is_the_same_buffer():
    a = np.ones((2, 2), np.float32)
    ADD(a, a.ravel(), global_size=4)
    assert a.tolist() == [[2, 2], [2, 2]]


@pytest.mark.skipif(not drivers.current_device().handle.image_support, reason="no images")
def test_images_and_samplers_are_passed_to_an_unchecked_kernel(rng):
    kernel = ct.Kernel("""
    __kernel void k(read_only image2d_t source, sampler_t sampler,
                    read_only image1d_buffer_t row, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, read_imagef(source, sampler, at + 1) + read_imagef(row, at.x));
    }""")
    context, flags = drivers.get_context(), cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    pixels, row = rng.random((3, 5, 4), np.float32), rng.random((5, 4), np.float32)
    source, out = (cl.image_from_array(context.handle, pixels, 4, mode) for mode in "rw")
    buffer = cl.Buffer(context.handle, flags, hostbuf=row)
    row_image = cl.create_image(
        context.handle, cl.mem_flags.READ_ONLY, source.format, (5,), buffer=buffer
    )
    modes = cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST
    arguments = source, cl.Sampler(context.handle, False, *modes), row_image, out
    kernel(*arguments, global_size=(5, 3), check=False)
    result = np.empty_like(pixels)
    cl.enqueue_copy(context.queue, result, out, origin=(0, 0), region=(5, 3))
    np.testing.assert_array_equal(result, pixels[[1, 2, 2]][:, [1, 2, 3, 4, 4]] + row)
    with pytest.raises(ct.KernelError, match=r"cannot follow images.*check=False"):
        kernel(*arguments, global_size=(5, 3))
    with pytest.raises(ct.KernelError, match=r"row .* Image of the type IMAGE1D_BUFFER"):
        kernel(*arguments[:2], source, out, global_size=(5, 3), check=False)
