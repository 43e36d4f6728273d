"""Lesson 23's ONNX models: an example of a learner's own, and broken exports of the reader."""

import numpy as np
import onnx
from onnx import numpy_helper

from cltutor.core.errors import ArgumentError
from cltutor.course import digits
from cltutor.graph.network import Network

_EXAMPLE = """
<ir_version: 10, opset_import: ["" : 20]>
example (float[batch, 3, 16, 16] image) => (float[batch, 10] probabilities)
<int64[2] axes = {2, 3}> {
    [stem] stem_out = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(image, stem_weights)
    [relu] relu_out = Relu(stem_out)
    [depthwise] depthwise_out = Conv<group = 8, pads = [1, 1, 1, 1]>(relu_out, depthwise_weights)
    [swish] swish_out = HardSwish(depthwise_out)
    [pool] pool_out = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(swish_out)
    [mean] mean_out = ReduceMean<keepdims = 0>(pool_out, axes)
    [head] head_out = MatMul(mean_out, head_weights)
    [softmax] probabilities = Softmax(head_out)
}"""
_EXAMPLE_SHAPES = {"stem": (8, 3, 3, 3), "depthwise": (8, 1, 3, 3), "head": (8, 10)}

# Mistakes that a converter can make: an initializer of the reader, and what happens to it.
_EXPORT_MISTAKES = (
    ("wide.weight", lambda weights: weights[..., ::-1, ::-1]),  # as np.convolve takes them
    ("norm2.running_var", np.sqrt),  # the standard deviation
    ("lstm.R", lambda weights: np.roll(weights, weights.shape[1] // 4, axis=1)),  # the gate order
    ("conv2.weight", lambda weights: weights.swapaxes(0, 1)),  # input features first
)


def make_example_model() -> onnx.ModelProto:
    """Return a small image classifier in the style of MobileNet, with seeded random weights."""
    model, rng = onnx.parser.parse_model(_EXAMPLE), np.random.default_rng(0)
    for name, shape in _EXAMPLE_SHAPES.items():
        weights = rng.normal(0, 0.3, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, f"{name}_weights"))
    return model


def make_broken_reader(number: int = 0) -> onnx.ModelProto:
    """Return the digit reader with one mistake in it. Each `number` gives another."""
    if number not in range(len(_EXPORT_MISTAKES)):
        raise ArgumentError(f"number must be 0 to {len(_EXPORT_MISTAKES) - 1}; got {number!r}")
    name, convert_weights = _EXPORT_MISTAKES[number]
    model = onnx.load(digits.MODEL_PATH)
    (initializer,) = (tensor for tensor in model.graph.initializer if tensor.name == name)
    weights = convert_weights(numpy_helper.to_array(initializer))
    initializer.CopyFrom(numpy_helper.from_array(weights, name))
    return model


def make_random_inputs(network: Network, **sizes: int) -> dict[str, np.ndarray]:
    """Return an array for each input: random floats, or else ones, which suit ids and masks.

    `sizes` sets symbolic sizes by name. The default is 1 for a first axis of several, and else 16.
    """
    specs, rng, inputs = network.model.inputs, np.random.default_rng(0), {}
    shapes = [spec.shape or () for spec in specs.values()]
    symbols = {size: 16 for shape in shapes for size in shape if isinstance(size, str)}
    symbols |= {shape[0]: 1 for shape in shapes if shape[1:] and isinstance(shape[0], str)}
    if unknown := sizes.keys() - symbols.keys():
        raise ArgumentError(f"the symbolic sizes are {list(symbols)}; got {min(unknown)!r}")
    for name, spec in specs.items():
        if spec.shape is None or spec.dtype is None:
            raise ArgumentError(
                f"the model does not give the shape and type of its input {name!r}; make a dict "
                "with an array for each input yourself"
            )
        shape = [(symbols | sizes)[size] if isinstance(size, str) else size for size in spec.shape]
        values = rng.random(shape) if spec.dtype.kind == "f" else np.ones(shape)
        inputs[name] = np.asarray(values, spec.dtype)
    return inputs
