"""Times one engine on one language model, in this process, and prints its figures as JSON.

Each is called through its Python API, and chooses the likeliest token at every step.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from language_models import GGUF
from peers import memory_bytes
from report import OURS

# Streams the ids that follow a prompt, starting from an empty cache.
Generate = Callable[[list[int]], Iterator[int]]
# Takes a folder, the threads, and the most tokens that there will be.
Loader = Callable[[Path, int, int], Generate]


def ours() -> Loader:
    import dunnock

    def load(folder: Path, threads: int, length: int) -> Generate:
        generator = dunnock.Generator(dunnock.load(folder / "model.onnx", threads=threads))
        return lambda prompt: generator.generate(prompt, max_new_tokens=length - len(prompt))

    return load


def onnxruntime_genai() -> Loader:
    import onnxruntime_genai as genai

    def load(folder: Path, threads: int, length: int) -> Generate:
        config = genai.Config(str(folder))
        decoder = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": decoder}}))
        model = genai.Model(config)
        settings = genai.GeneratorParams(model)
        settings.set_search_options(max_length=length, min_length=length, do_sample=False)
        generator = genai.Generator(model, settings)

        def generate(prompt: list[int]) -> Iterator[int]:
            generator.rewind_to(0)
            generator.append_tokens(prompt)
            while True:
                generator.generate_next_token()
                yield int(generator.get_next_tokens()[0])

        return generate

    return load


def llama_cpp(*, pure: bool, flash: bool) -> Loader:
    from llama_cpp import Llama, llama_get_logits_ith

    def load(folder: Path, threads: int, length: int) -> Generate:
        counts = {"n_ctx": length, "n_threads": threads, "n_threads_batch": threads}
        model = Llama(str(folder / GGUF[pure]), flash_attn=flash, verbose=False, **counts)

        def generate(ids: list[int]) -> Iterator[int]:
            model.reset()
            while True:
                model.eval(ids)
                logits = llama_get_logits_ith(model.ctx, -1)
                ids = [int(np.ctypeslib.as_array(logits, (model.n_vocab(),)).argmax())]
                yield ids[0]

        return generate

    return load


# Calling one imports the engine, which isn't counted in its time or its memory.
ENGINES: dict[str, Callable[[], Loader]] = {
    OURS: ours,
    "onnxruntime-genai": onnxruntime_genai,
    "llama.cpp": partial(llama_cpp, pure=False, flash=False),
    "llama.cpp, flash": partial(llama_cpp, pure=False, flash=True),
    "llama.cpp, pure": partial(llama_cpp, pure=True, flash=False),
    "llama.cpp, pure, flash": partial(llama_cpp, pure=True, flash=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("folder", type=Path)
    for name in ("threads", "prompt", "tokens"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()

    load = ENGINES[args.engine]()
    # They differ from the first id on, so no engine can use the one's cache for the other.
    short, prompt = np.split(np.random.default_rng(0).permutation(30_000)[: 16 + args.prompt], [16])
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak again from what is in use.
    idle = memory_bytes("VmRSS")
    start = time.perf_counter()
    generate = load(args.folder, args.threads, args.prompt + args.tokens + 2)
    warming = generate(short.tolist())
    next(warming)
    start_seconds = time.perf_counter() - start
    next(warming)

    start = time.perf_counter()
    times = [time.perf_counter() for _ in islice(generate(prompt.tolist()), args.tokens + 1)]
    figures = {
        "prompt": args.prompt / (times[0] - start),
        "decoding": (len(times) - 1) / (times[-1] - times[0]),
        "start": start_seconds,
        "memory": (memory_bytes("VmHWM") - idle) / 2**20,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
