"""Fetch or export the trained models that the tests and the benchmarks run, with seeded inputs."""

import importlib.util
from pathlib import Path

import numpy as np
import platformdirs

CACHE_DIRECTORY = platformdirs.user_cache_path("cltutor-models")
TIMM_MODELS = {
    "resnet18": ("resnet18.a1_in1k", True),
    "resnet50": ("resnet50.a1_in1k", True),
    "mobilenet": ("mobilenetv3_small_100", False),  # seeded weights
}
SILERO_MODELS = ("silero_vad", "silero_vad_16k_op15", "silero_vad_16k_sequence")


def get_model_path(name):
    if name == "minilm":
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    if name in SILERO_MODELS:
        return Path(importlib.util.find_spec("silero_vad").origin).parent / "data" / f"{name}.onnx"
    path = CACHE_DIRECTORY / f"{name}.onnx"
    if not path.exists():
        export_timm_model(*TIMM_MODELS[name], path)
    return path


def export_timm_model(name, is_pretrained, path):
    import timm
    import torch

    torch.manual_seed(0)
    module = timm.create_model(name, pretrained=is_pretrained).eval()
    path.parent.mkdir(parents=True, exist_ok=True)
    axes = {"input": {0: "batch", 2: "height", 3: "width"}}
    partial = path.with_suffix(".partial")
    x = torch.zeros(1, 3, 224, 224)
    torch.onnx.export(module, (x,), partial, input_names=["input"], dynamic_axes=axes, dynamo=False)
    partial.replace(path)


def make_inputs(name, batch_size=1, size=None):
    """`size` is the image's side, the number of tokens or the number of audio frames."""
    rng = np.random.default_rng(0)

    def generate(*shape):
        return rng.normal(size=shape).astype(np.float32)

    if name in TIMM_MODELS:
        return {"input": generate(batch_size, 3, size or 224, size or 224)}
    if name == "minilm":  # each sequence is 5 tokens shorter than the one before it, cyclically
        size = size or 128
        mask = np.int64(np.arange(size) < size - 5 * np.arange(batch_size)[:, None] % size)
        ids = rng.integers(1000, 30000, mask.shape) * mask
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}
    if name == "silero_vad_16k_sequence":
        return {
            "input": generate(size or 300, 576) / 10,
            "h": generate(1, 1, 128) / 10,
            "c": generate(1, 1, 128),
        }
    return {
        "input": generate(batch_size, 576) / 10,
        "state": generate(2, batch_size, 128) / 10,
        "sr": np.array(16000),
    }
