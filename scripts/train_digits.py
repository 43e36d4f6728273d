"""Train the digit reader, and save it as cltutor/course/digits.onnx. Needs PyTorch.

    python scripts/train_digits.py

Each character spans two steps. The target is the separator at the first, and the character at
the second. The graph is written by hand, because an exporter would fold its batch norms and
constants, which is the work that lesson 18 shows.
"""

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional

from cltutor.course import digits

SEED = 0
FEATURES, HIDDEN_SIZE = 16, 32
LSTM_INPUT_SIZE = 2 * FEATURES * digits.HEIGHT // 4
UPDATE_COUNT, LEARNING_RATE = 2000, 0.01
LINE_LENGTHS = (1, 2, 4, 8, 16, 48)  # one for each update, in turn
BATCH_CHARACTER_COUNT = 192
VARIANT_COUNT = 1000  # rendered glyphs of each character
REPEAT_PROBABILITY = 0.3  # that a character is a copy of the previous one
MAX_NOISE = 0.15  # the standard deviation of the noise that is added to an image

GRAPH = f"""
<ir_version: 10, opset_import: ["" : 20], producer_name: "cltutor">
digit_reader (float[batch, 1, {digits.HEIGHT}, width] image)
    => (float[batch, steps, {len(digits.CLASSES)}] scores)
<int64[2] column_sizes = {{{LSTM_INPUT_SIZE}, -1}}, int64[1] direction_axis = {{1}}>
{{
    [conv1] conv1_out = Conv <pads = [1, 1, 1, 1]> (image, "conv1.weight", "conv1.bias")
    [norm1] norm1_out = BatchNormalization (conv1_out,
        "norm1.weight", "norm1.bias", "norm1.running_mean", "norm1.running_var")
    [relu1] relu1_out = Relu (norm1_out)
    [pool1] pool1_out = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (relu1_out)

    [conv2] conv2_out = Conv <pads = [1, 1, 1, 1]> (pool1_out, "conv2.weight", "conv2.bias")
    [norm2] norm2_out = BatchNormalization (conv2_out,
        "norm2.weight", "norm2.bias", "norm2.running_mean", "norm2.running_var")
    [residual] residual_out = Add (norm2_out, pool1_out)
    [relu2] relu2_out = Relu (residual_out)
    [pool2] pool2_out = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (relu2_out)

    [narrow] narrow_out = Conv (pool2_out, "narrow.weight", "narrow.bias")
    [narrow_relu] narrow_relu_out = Relu (narrow_out)
    [wide] wide_out = Conv <pads = [1, 1, 1, 1]> (pool2_out, "wide.weight", "wide.bias")
    [wide_relu] wide_relu_out = Relu (wide_out)
    [concat] concat_out = Concat <axis = 1> (narrow_relu_out, wide_relu_out)

    [batch_size] batch_size_out = Shape <end = 1> (image)
    [column_shape] column_shape_out = Concat <axis = 0> (batch_size_out, column_sizes)
    [columns] columns_out = Reshape (concat_out, column_shape_out)
    [time_first] time_first_out = Transpose <perm = [2, 0, 1]> (columns_out)
    [lstm] lstm_out = LSTM <hidden_size = {HIDDEN_SIZE}> (time_first_out,
        "lstm.W", "lstm.R", "lstm.B")
    [squeeze] squeeze_out = Squeeze (lstm_out, direction_axis)
    [batch_first] batch_first_out = Transpose <perm = [1, 0, 2]> (squeeze_out)

    [head_weights] head_weights_out = Transpose ("head.weight")
    [head] head_out = MatMul (batch_first_out, head_weights_out)
    [head_bias] scores = Add (head_out, "head.bias")
}}"""


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, FEATURES, 3, padding=1)
        self.norm1 = nn.BatchNorm2d(FEATURES)
        self.conv2 = nn.Conv2d(FEATURES, FEATURES, 3, padding=1)
        self.norm2 = nn.BatchNorm2d(FEATURES)
        self.narrow = nn.Conv2d(FEATURES, FEATURES, 1)
        self.wide = nn.Conv2d(FEATURES, FEATURES, 3, padding=1)
        self.lstm = nn.LSTM(LSTM_INPUT_SIZE, HIDDEN_SIZE, batch_first=True)
        self.head = nn.Linear(HIDDEN_SIZE, len(digits.CLASSES))

    def forward(self, image):
        x = functional.max_pool2d(self.norm1(self.conv1(image)).relu(), 2)
        x = functional.max_pool2d((self.norm2(self.conv2(x)) + x).relu(), 2)
        x = torch.cat([self.narrow(x).relu(), self.wide(x).relu()], dim=1)
        return self.head(self.lstm(x.flatten(1, 2).transpose(1, 2))[0])


def make_batch(rng, glyphs, length):
    """Noisy images of random lines of `length` characters, and the target class of each step."""
    labels = rng.integers(len(glyphs), size=(BATCH_CHARACTER_COUNT // length, length))
    for index in range(1, length):
        is_repeat = rng.random(len(labels)) < REPEAT_PROBABILITY
        labels[is_repeat, index] = labels[is_repeat, index - 1]
    images = glyphs[labels, rng.integers(VARIANT_COUNT, size=labels.shape)]
    images = images.transpose(0, 2, 1, 3).reshape(len(labels), 1, digits.HEIGHT, -1)
    images += rng.normal(size=images.shape) * rng.uniform(0, MAX_NOISE, (len(labels), 1, 1, 1))
    targets = np.full((len(labels), 2 * length), digits.CLASSES.index(""))
    targets[:, 1::2] = labels
    return torch.tensor(images), torch.tensor(targets)


def train_model(seed=SEED):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    glyphs = np.array(
        [[digits.render_glyph(c, rng) for _ in range(VARIANT_COUNT)] for c in digits.CHARACTERS]
    )
    model = Reader()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, UPDATE_COUNT)
    for update in range(1, UPDATE_COUNT + 1):
        images, targets = make_batch(rng, glyphs, LINE_LENGTHS[update % len(LINE_LENGTHS)])
        loss = functional.cross_entropy(model(images).transpose(1, 2), targets)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if update % 250 == 0:
            print(f"update {update}: loss {loss.item():.5f}")
    return model.eval()


def reorder_gates(rows):
    """PyTorch's gate order, i f z o, as ONNX's i o f z, with a leading direction axis."""
    return rows.reshape(4, HIDDEN_SIZE, -1)[[0, 3, 1, 2]].reshape(1, *rows.shape)


def export_model(model):
    weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    weights["lstm.W"] = reorder_gates(weights["lstm.weight_ih_l0"])
    weights["lstm.R"] = reorder_gates(weights["lstm.weight_hh_l0"])
    weights["lstm.B"] = np.hstack([reorder_gates(weights[f"lstm.bias_{k}h_l0"]) for k in "ih"])
    exported = onnx.parser.parse_model(GRAPH)
    exported.graph.initializer.extend(
        onnx.numpy_helper.from_array(weights[name], name)
        for node in exported.graph.node
        for name in node.input
        if name in weights
    )
    onnx.checker.check_model(exported, full_check=True)
    return exported


if __name__ == "__main__":
    onnx.save(export_model(train_model()), digits.MODEL_PATH)
