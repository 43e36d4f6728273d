"""Whole trained models, beside ONNX Runtime and OpenVINO, with their memory and start-up time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import cltutor as ct
from benchmarks import timing
from benchmarks.onnx_peers import PEER_NAMES, check_results, make_peers
from tests.trained_models import get_model_path, make_inputs

CASES = [  # the model, the batch size, and the image's side or the number of tokens or frames
    ("resnet18", 1, 224),
    ("resnet18", 8, 224),
    ("resnet18", 1, 160),
    ("resnet50", 1, 224),
    ("resnet50", 2, 136),
    ("mobilenet", 1, 224),
    ("mobilenet", 8, 224),
    ("mobilenet", 1, 352),
    ("minilm", 1, 12),
    ("minilm", 1, 128),
    ("minilm", 4, 37),
    ("minilm", 1, 384),
    ("silero_vad_16k_sequence", 1, 300),
]
MEMORY_CASES = ["resnet18", "resnet50", "mobilenet", "minilm", "silero_vad_16k_sequence"]
# It prints the bytes that a model adds to a process that has already started its engine.
ADDED_MEMORY = """
import sys, psutil
from tests.trained_models import make_inputs
inputs = make_inputs(sys.argv[2])
{start}
before = psutil.Process().memory_info().rss
{load}
run(inputs), run(inputs)
print(psutil.Process().memory_info().rss - before)
"""
ENGINES = [
    {
        "start": "import cltutor.importers.onnx_network; cltutor.tensor([0]).numpy()",
        "load": "run = cltutor.Network.from_onnx(sys.argv[1])",
    },
    {
        "start": "import onnxruntime",
        "load": "session = onnxruntime.InferenceSession(sys.argv[1])\n"
        "def run(inputs): session.run(None, inputs)",
    },
]
FIRST_RESULT = """
import sys, numpy, cltutor
cltutor.Network.from_onnx(sys.argv[1])(numpy.ones((1, 3, 224, 224))).popitem()[1].numpy()
"""


def measure_case(name: str, batch_size: int, size: int) -> list[Any]:
    path, inputs = get_model_path(name), make_inputs(name, batch_size, size)
    network, peers = ct.Network.from_onnx(path), make_peers(str(path), inputs)
    runners = {"cltutor": lambda: [result.numpy() for result in network(inputs).values()], **peers}
    check_results(runners["cltutor"], peers["ONNX Runtime"]())
    ours, *others = (1e3 * seconds for seconds in timing.time_side_by_side(runners).values())
    return [f"{name}, {batch_size} × {size}", ours, *others, min(others) / ours]


def measure_memory(name: str) -> list[Any]:
    arguments = str(get_model_path(name)), name
    scripts = (ADDED_MEMORY.format(**engine) for engine in ENGINES)
    ours, peer = (
        int(subprocess.check_output([sys.executable, "-c", script, *arguments])) / 1e6
        for script in scripts
    )
    return [name, ours, peer, ours / peer]


def measure_first_results() -> Iterator[list[Any]]:
    command = [sys.executable, "-c", FIRST_RESULT, str(get_model_path("resnet18"))]
    with tempfile.TemporaryDirectory() as directory:
        for cache in ("empty", "filled"):
            start = time.perf_counter()
            subprocess.run(command, check=True, env=os.environ | {"XDG_CACHE_HOME": directory})
            yield [cache, time.perf_counter() - start]


def main() -> None:
    timing.print_heading("Networks")
    header = ["model, batch × size", *(f"{name} ms" for name in ("cltutor", *PEER_NAMES))]
    rows = [measure_case(*case) for case in CASES]
    timing.print_table([*header, "speed-up"], rows)
    print(f"\nThe mean speed-up is {timing.compute_geometric_mean(row[-1] for row in rows):.2f}.")
    timing.print_heading("Resident memory that a model adds, with its kernels in the cache")
    header = ["model", "cltutor MB", "ONNX Runtime MB", "ratio"]
    timing.print_table(header, map(measure_memory, MEMORY_CASES))
    timing.print_heading("ResNet-18, from a new process to the first result")
    timing.print_table(["kernel cache", "s"], measure_first_results())
