"""Train the character transformer, and save it as cltutor/models/transformer.onnx. Needs PyTorch.

    python scripts/train_transformer.py

The loss is the cross entropy of the next character. No attention head has a target of its own.
"""

import random

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional
from transformer_text import generate_text

from cltutor.models.tokenizer import ALPHABET, UNKNOWN, tokenize_text
from cltutor.models.transformer import MODEL_PATH
from cltutor.models.transformer_graph import build_text_model
from cltutor.models.transformer_sizes import (
    CONTEXT_LENGTH,
    HEAD_COUNT,
    HEAD_SIZE,
    LAYER_COUNT,
    MLP_WIDTH,
    WIDTH,
)

SEED = 0
UPDATE_COUNT = 4000
WARMUP_UPDATE_COUNT = 50
BATCH_SIZE = 12
ADAM_LEARNING_RATE = 0.006
MUON_LEARNING_RATE = 0.02
MUON_MOMENTUM = 0.9
WEIGHT_DECAY = 0.02
CORRUPTION_PROBABILITY = 0.004  # of an input character, so that a typo does not derail the model


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.projection = (
            nn.Linear(WIDTH, WIDTH) for _ in range(4)
        )
        self.expand, self.contract = nn.Linear(WIDTH, MLP_WIDTH), nn.Linear(MLP_WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normalized = self.norm1(x)
        query, key, value = (
            linear(normalized).unflatten(-1, (HEAD_COUNT, HEAD_SIZE)).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        heads = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.projection(heads.transpose(1, 2).flatten(2))
        return x + self.contract(functional.gelu(self.expand(self.norm2(x))))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token_table = nn.Parameter(0.5 * torch.randn(len(ALPHABET), WIDTH))
        # Sinusoids in half the features, from which a head quickly learns a fixed offset.
        angles = torch.arange(CONTEXT_LENGTH)[:, None] * torch.logspace(0.2, -1.8, WIDTH // 4)
        sinusoids = torch.cat([angles.sin(), angles.cos()], dim=1)
        self.position_table = nn.Parameter(functional.pad(sinusoids, (0, WIDTH // 2)))
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYER_COUNT)))
        self.final_norm, self.logits = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, len(ALPHABET))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = functional.embedding(tokens, self.token_table) + self.position_table[: tokens.shape[1]]
        return self.logits(self.final_norm(self.layers(x)))


def make_batch(rng: random.Random) -> tuple[torch.Tensor, torch.Tensor]:
    """Return (BATCH_SIZE, CONTEXT_LENGTH) input tokens, and the token that follows each."""
    texts = [generate_text(rng, CONTEXT_LENGTH) for _ in range(BATCH_SIZE)]
    tokens = torch.tensor(np.stack([tokenize_text(text) for text in texts])).long()
    inputs = tokens[:, :-1].clone()
    is_corrupted = torch.rand(inputs.shape) < CORRUPTION_PROBABILITY
    is_corrupted[:, 0] = False
    unknown = ALPHABET.index(UNKNOWN)
    replacements = torch.randint(unknown - len(ALPHABET), len(ALPHABET), inputs.shape)
    return torch.where(is_corrupted, replacements.clamp(min=unknown), inputs), tokens[:, 1:]


def orthogonalize_matrix(matrix: torch.Tensor) -> torch.Tensor:
    """Bring every singular value near 1, by Muon's Newton-Schulz iteration.

    torch.optim.Muon does this in bfloat16, which most CPUs emulate slowly.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T * (matrix.shape[0] / matrix.shape[1]) ** 0.5
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


def train_model(seed: int = SEED) -> Transformer:
    """The layers' matrices are trained by Muon, and every other parameter by Adam."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    rng, model = random.Random(seed), Transformer()
    momenta = {p: torch.zeros_like(p) for p in model.layers.parameters() if p.ndim == 2}
    adam = torch.optim.Adam([p for p in model.parameters() if p not in momenta], betas=(0.9, 0.98))
    for update in range(UPDATE_COUNT):
        factor = min((update + 1) / WARMUP_UPDATE_COUNT, 1, 2 * (1 - update / UPDATE_COUNT))
        inputs, targets = make_batch(rng)
        loss = functional.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())
        model.zero_grad()
        loss.backward()
        adam.param_groups[0]["lr"] = factor * ADAM_LEARNING_RATE
        adam.step()
        with torch.no_grad():
            for matrix, momentum in momenta.items():
                momentum.mul_(MUON_MOMENTUM).add_(matrix.grad)
                direction = orthogonalize_matrix(matrix.grad + MUON_MOMENTUM * momentum)
                matrix -= factor * MUON_LEARNING_RATE * (direction + WEIGHT_DECAY * matrix)
        if (update + 1) % 250 == 0:
            print(f"update {update + 1}: loss {loss.item():.3f}", flush=True)
    return model


def save_model(model: Transformer) -> None:
    weights = {}
    for name, parameter in model.state_dict().items():
        array = parameter.numpy()
        if name.startswith("layers."):  # layers.0.key.bias becomes layer0/key.bias
            name = "layer" + name.removeprefix("layers.").replace(".", "/", 1)
        weights[name] = array.T if name.endswith(".weight") else array  # as (inputs, outputs)
    onnx.save(build_text_model(weights), MODEL_PATH)


if __name__ == "__main__":
    save_model(train_model())
