"""Times one peer on one model, in this process, and prints figures as `dunnock bench --json` does.

The timed call is the leanest that each Python API has: inputs are bound once, and outputs are left
in host memory without a further copy.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]


class Loaded(NamedTuple):
    run: Callable[[], object]
    outputs: Callable[[], Arrays]


Loader = Callable[[Path, Arrays, int], Loaded]


def litert() -> Loader:
    from ai_edge_litert.interpreter import Interpreter

    def load(model: Path, inputs: Arrays, threads: int) -> Loaded:
        interpreter = Interpreter(str(model), num_threads=threads)  # XNNPACK is on by default.
        ports = interpreter.get_input_details()
        for port, value in zip(ports, inputs, strict=True):
            if tuple(port["shape"]) != value.shape:
                interpreter.resize_tensor_input(port["index"], value.shape)
        interpreter.allocate_tensors()
        for port, value in zip(ports, inputs, strict=True):
            interpreter.set_tensor(port["index"], value)
        return Loaded(
            interpreter.invoke,
            lambda: [interpreter.get_tensor(p["index"]) for p in interpreter.get_output_details()],
        )

    return load


def onnx_runtime(*, exact: bool) -> Loader:
    import onnxruntime

    def load(model: Path, inputs: Arrays, threads: int) -> Loaded:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        if exact:
            options.add_session_config_entry("session.x64quantprecision", "1")
        session = onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for port, value in zip(session.get_inputs(), inputs, strict=True):
            binding.bind_cpu_input(port.name, value)
        for port in session.get_outputs():
            binding.bind_output(port.name)
        return Loaded(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)

    return load


def open_vino() -> Loader:
    import openvino

    def load(model: Path, inputs: Arrays, threads: int) -> Loaded:
        core = openvino.Core()
        graph = core.read_model(model)
        if graph.is_dynamic():  # Static shapes are its fastest.
            graph.reshape({index: list(value.shape) for index, value in enumerate(inputs)})
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
        }
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        for index, value in enumerate(inputs):
            request.get_input_tensor(index).data[...] = value
        return Loaded(
            lambda: request.infer(share_outputs=True),
            lambda: [tensor.data.copy() for tensor in request.output_tensors],
        )

    return load


# Calling one imports the peer, which isn't counted in its load time or its memory.
PEERS: dict[str, Callable[[], Loader]] = {
    "LiteRT": litert,
    "ONNX Runtime": lambda: onnx_runtime(exact=False),
    "ONNX Runtime (exact)": lambda: onnx_runtime(exact=True),
    "OpenVINO": open_vino,
}


def memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split(f"{field}:")[1].split()[0])


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("-i", "--input", type=Path, action="append", default=[])
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("-t", "--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    args = parser.parse_args()

    load = PEERS[args.peer]()
    inputs = [np.load(path) for path in args.input]
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak again from what is in use.
    idle = memory_bytes("VmRSS")
    start = time.perf_counter()
    loaded = load(args.model, inputs, args.threads)
    load_ms = 1000 * (time.perf_counter() - start)
    first_run_ms = milliseconds(loaded.run)
    np.savez(args.output, *loaded.outputs())

    times: list[float] = []
    deadline = time.perf_counter() + args.seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(milliseconds(loaded.run))
    figures = {
        "load_ms": load_ms,
        "first_run_ms": first_run_ms,
        "median_ms": statistics.median(times),
        "idle_memory_bytes": idle,
        "peak_memory_bytes": memory_bytes("VmHWM"),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
