"""Times one peer on one model, in this process, and prints figures as `dunnock bench --json` does.

The timed call is the leanest that each Python API has: inputs are bound once, and outputs are left
in host memory without a further copy.
"""

import argparse
import json
import statistics
import sys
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


def mnn() -> Loader:
    from MNN import expr, nn

    def constant(value: NDArray[Any], port: Any) -> Any:
        # It makes no constants of int8, so each goes by way of a 32-bit type.
        wide, kind = (np.float32, expr.float) if value.dtype.kind == "f" else (np.int32, expr.int)
        made = expr.const(value.astype(wide), list(value.shape), port.data_format, kind)
        made = expr.cast(made, port.dtype)
        made.fix_as_const()
        return made

    def load(folder: Path, inputs: Arrays, threads: int) -> Loaded:
        names = json.loads((folder / "names.json").read_text())
        settings = {"backend": "CPU", "precision": "high", "numThread": threads}
        module = nn.load_module_from_file(
            str(folder / "model.mnn"),
            names["inputs"],
            names["outputs"],
            shape_mutable=False,
            rearrange=True,
            # The argument thread_num has no effect: it would take four threads.
            runtime_manager=nn.create_runtime_manager((settings,)),
        )
        ports = module.get_info()["inputs"]
        bound = [constant(value, port) for value, port in zip(inputs, ports, strict=True)]
        results: list[Any] = []

        def run() -> None:
            results[:] = module.forward(bound)
            if not results:
                sys.exit("the run failed")

        return Loaded(run, lambda: [np.array(result.read()) for result in results])

    return load


def ncnn() -> Loader:
    from ncnn import Mat, Net

    def load(folder: Path, inputs: Arrays, threads: int) -> Loaded:
        net = Net()
        net.opt.num_threads = threads
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
        if net.load_param(str(folder / "model.param")) or net.load_model(str(folder / "model.bin")):
            sys.exit("it refuses the converted model")
        # pnnx drops the batch axis, and numbers the inputs and outputs in the model's order.
        unbatched = [value[0] if value.ndim > 1 and len(value) == 1 else value for value in inputs]
        narrow = [x.astype(np.int32) if x.dtype == np.int64 else x for x in unbatched]
        bound = [Mat(value).clone() for value in narrow]
        names = [f"out{index}" for index in range(len(net.output_names()))]
        results: list[Any] = []

        def run() -> None:
            extractor = net.create_extractor()
            for index, value in enumerate(bound):
                extractor.input(f"in{index}", value)
            results[:] = map(extractor.extract, names)
            if any(status for status, _ in results):
                sys.exit("the run failed")

        return Loaded(run, lambda: [np.array(result) for _, result in results])

    return load


# Calling one imports the peer, which isn't counted in its load time or its memory.
PEERS: dict[str, Callable[[], Loader]] = {
    "LiteRT": litert,
    "ONNX Runtime": lambda: onnx_runtime(exact=False),
    "ONNX Runtime (exact)": lambda: onnx_runtime(exact=True),
    "OpenVINO": open_vino,
    "MNN": mnn,
    "MNN (exact)": mnn,
    "ncnn": ncnn,
}

# The columns of the table, and their packages. A peer's name starts with that of its column.
PACKAGES = {
    "LiteRT": "ai-edge-litert",
    "ONNX Runtime": "onnxruntime",
    "OpenVINO": "openvino",
    "MNN": "MNN",
    "ncnn": "ncnn",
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
    parser.add_argument("model", type=Path, help="for MNN and ncnn, a folder from conversions.py")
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
    print(f"\n{json.dumps(figures)}")


if __name__ == "__main__":
    main()
