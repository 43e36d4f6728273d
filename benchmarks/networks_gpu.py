"""ResNet-18 and MiniLM with seeded weights on a GPU, beside PyTorch eager and CUDA graphs."""

import io
from typing import Any

import numpy as np
import onnx
import timm
import torch
import transformers

import cltutor as ct
from benchmarks import timing
from cltutor.core.device import DeviceKind
from cltutor.opencl import drivers
from tests.trained_models import make_inputs

CASES = [  # the model, the batch size, and the image's side or the number of tokens
    ("resnet18", 1, 224),
    ("resnet18", 32, 224),
    ("minilm", 1, 128),
    ("minilm", 32, 128),
    ("resnet50", 6, 200),
    ("minilm", 5, 77),
]


class MiniLM(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
        self.model = transformers.BertModel(transformers.BertConfig(**sizes), False)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        # Given a mask of two axes, the model reads it on the host, which a CUDA graph forbids.
        additive_mask = (1.0 - mask[:, None, None].float()) * torch.finfo(torch.float32).min
        return self.model(ids, additive_mask, types).last_hidden_state


def export_model(name: str, inputs: dict[str, np.ndarray]) -> tuple[torch.nn.Module, ct.Network]:
    torch.manual_seed(0)
    module = (
        MiniLM() if name == "minilm" else timm.create_model(name, zero_init_last=False)
    ).eval()
    file, arguments = io.BytesIO(), tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(module, arguments, file, input_names=list(inputs), dynamo=False)
    return module, ct.Network.from_onnx(onnx.load_from_string(file.getvalue()))


@torch.no_grad()
def measure_case(name: str, batch_size: int, size: int) -> list[Any]:
    inputs = make_inputs(name, batch_size, size)
    module, network = export_model(name, inputs)
    module, arguments = module.cuda(), [torch.from_numpy(x).cuda() for x in inputs.values()]
    tensors = {key: ct.tensor(value) for key, value in inputs.items()}
    expected = module(*arguments).cpu().numpy()
    actual = network(tensors).popitem()[1].numpy()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        module(*arguments)
    runners: dict[str, timing.Work] = {
        "cltutor": lambda: network(tensors).popitem()[1].wait(),
        "eager": lambda: (module(*arguments), torch.cuda.synchronize()),
        "graph": lambda: (graph.replay(), torch.cuda.synchronize()),
    }
    ours, *peers = (1e3 * seconds for seconds in timing.time_side_by_side(runners).values())
    return [f"{name}, {batch_size} × {size}", ours, *peers, *(peer / ours for peer in peers)]


def main() -> None:
    if drivers.current_device().kind is not DeviceKind.GPU or not torch.cuda.is_available():
        print("\nSkipped networks_gpu: it needs an NVIDIA GPU.")
        return
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    timing.print_heading("Networks on a GPU")
    header = ["model, batch × size", "cltutor ms", "eager ms", "CUDA graph ms"]
    rows = (measure_case(*case) for case in CASES)
    timing.print_table([*header, "over eager", "over the graph"], rows)
