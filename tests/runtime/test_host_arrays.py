"""A CPU device reads large arrays in place, and no caller can tell that it does."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import ModelBuilder

import cltutor as ct
from cltutor.opencl import drivers, host_memory
from cltutor.opencl.context import Context

SHAPE = (300, 257)  # more than MIN_BORROWED_BYTES of float32


def make_offset_array(rng, byte_offset):
    """Return an array whose address is `byte_offset` past a multiple of 128."""
    memory = np.empty(4 * np.prod(SHAPE) + 256, np.uint8)
    array = np.ndarray(SHAPE, np.float32, memory, -memory.ctypes.data % 128 + byte_offset)
    array[...] = rng.normal(size=SHAPE)
    return array


@pytest.fixture(scope="module", params=["op", "network"])
def negate(request):
    if request.param == "op":
        return lambda x: ct.eltwise("neg", x)
    model = ModelBuilder(x=np.zeros(SHAPE, np.float32))
    output = model.add("Neg", "x")
    network = ct.Network.from_onnx(model.make_model(output))
    return lambda x: network(x)[output]


def test_aligned_array_is_not_uploaded(negate, monkeypatch, rng):
    if drivers.current_device().kind != "cpu":
        pytest.skip("only a CPU device shares the host's memory")
    x = make_offset_array(rng, 16)
    monkeypatch.setattr(Context, "upload", lambda *_: pytest.fail("the array was copied"))
    assert np.array_equal(negate(x), -x)


@pytest.mark.parametrize("byte_offset", [0, 1, 4, 16, 48])
def test_results_share_no_memory_with_the_input(negate, byte_offset, rng):
    x = make_offset_array(rng, byte_offset)
    original = x.copy()
    first = negate(x)
    assert np.array_equal(x, original)
    x[...] = 1
    second = negate(x)
    x[...] = 2
    first.numpy()[...] = 3
    assert np.array_equal(first, -original)
    assert np.array_equal(second, np.full(SHAPE, -1))


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda x: x[::-1],
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.broadcast_to(x, SHAPE),  # read-only
        lambda x: np.broadcast_to(x[0], SHAPE),
    ],
)
def test_any_view_gives_its_values(negate, convert, rng):
    x = convert(make_offset_array(rng, 0))
    assert np.array_equal(negate(x), -x)


def test_threads_get_their_own_results(negate):
    def count_mismatches(seed):
        x, small, mismatch_count = np.empty(SHAPE, np.float32), np.empty(5, np.float32), 0
        for value in range(100 * seed, 100 * seed + 30):
            x[...] = small[...] = value
            result = negate(x)
            x[...] = np.nan
            results = result, result[0, :5], -ct.tensor(small)  # the small ones may run inline
            mismatch_count += sum((tensor.numpy() != -value).sum() for tensor in results)
        return mismatch_count

    assert count_mismatches(4) == 0  # builds the kernels
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(count_mismatches, range(4))) == [0] * 4


def test_inline_launch_follows_the_queued_ones(rng):
    x = rng.normal(size=SHAPE).astype(np.float32)
    tensor = ct.tensor(x)
    for _ in range(21):
        tensor = tensor[::-1]
    assert np.array_equal(tensor[0, :5], x[-1, :5])


def test_tensors_outlive_their_cached_views(monkeypatch):
    monkeypatch.setattr(host_memory, "MAX_VIEW_COUNT", 3)
    tensors = [ct.tensor([n, -n]) for n in range(10)]
    drivers.get_context().release_idle_memory()
    assert [tensor.numpy().tolist() for tensor in tensors] == [[n, -n] for n in range(10)]
