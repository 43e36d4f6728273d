"""ONNX Runtime and OpenVINO, set up to run a model in float32 on the device's cores."""

from collections.abc import Mapping

import numpy as np
import onnxruntime
import openvino

from benchmarks import timing
from cltutor.opencl import drivers

PEER_NAMES = ("ONNX Runtime", "OpenVINO")


def make_peers(model: str | bytes, inputs: Mapping[str, np.ndarray]) -> dict[str, timing.Work]:
    """Return a call for each peer that supports `model`, a path or a serialized model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = drivers.current_device().compute_units
    session = onnxruntime.InferenceSession(model, options)
    peers: dict[str, timing.Work] = {"ONNX Runtime": lambda: session.run(None, inputs)}
    core = openvino.Core()
    try:
        graph = core.read_model(model)
    except RuntimeError:  # it lacks one of the model's ops
        return peers
    graph.reshape({name: list(value.shape) for name, value in inputs.items()})
    compiled = core.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return peers | {"OpenVINO": lambda: list(compiled(inputs).values())}


def check_results(work: timing.Work, expected: list[np.ndarray]) -> None:
    for actual, array in zip(work(), expected, strict=True):
        np.testing.assert_allclose(actual, array, rtol=0, atol=1e-4 * np.abs(array).max())
