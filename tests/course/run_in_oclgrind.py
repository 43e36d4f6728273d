"""Runs under `oclgrind`, with none of cltutor: pickled launches in, their final buffers out."""

import pickle
import sys

import numpy as np
import pyopencl as cl

CONVERTERS = {int: np.int32, float: np.float32, bytes: lambda value: cl.LocalMemory(len(value))}

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
results = []
for source, defines, values, launches in pickle.load(sys.stdin.buffer):
    options = ["-cl-opt-disable", *(f"-D{name}={value}" for name, value in defines.items())]
    program = cl.Program(context, source.encode()).build(options, cache_dir=False)
    kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
    buffers = {
        name: cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
        for name, value in values.items()
        if isinstance(value, np.ndarray)
    }
    for launch in launches:
        kernel = kernels[launch["kernel_name"] or next(iter(kernels))]
        arguments = [(values | buffers).get(a, a) for a in launch["arguments"].values()]
        arguments = [CONVERTERS[type(a)](a) if type(a) in CONVERTERS else a for a in arguments]
        kernel(queue, launch["global_size"], launch["local_size"], *arguments)
    for name, buffer in buffers.items():
        cl.enqueue_copy(queue, values[name], buffer)
    results.append(values)
pickle.dump(results, sys.stdout.buffer)
