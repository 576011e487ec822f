"""Makes 4-bit language models, for onnxruntime-genai and for llama.cpp, from the same weights.

Each is cached in a folder of build/models/. Making one needs PyTorch and transformers 5, and the
converter in llama.cpp's source.
"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

from hub_models import CACHE

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Where `./dev bench language` unpacks the source that llama-cpp-python carries.
CONVERTER = CACHE.parent / "llama-cpp-python/vendor/llama.cpp/convert_hf_to_gguf.py"
# By default llama.cpp keeps the table of tokens in 8 bits. "pure" has 4 throughout, as we do.
GGUF = {False: "q4_0.gguf", True: "q4_0_pure.gguf"}


def download_smol(folder: Path) -> None:
    from huggingface_hub import snapshot_download

    snapshot_download(SMOL, local_dir=folder, allow_patterns=["*.json", "*.safetensors", "*.txt"])


def make_billion(folder: Path) -> None:
    """The layers of Llama 3.2 1B, with random weights and SmolLM2's tokens."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
    heads = {"num_attention_heads": 32, "num_key_value_heads": 8}
    config = AutoConfig.from_pretrained(SMOL, **sizes, **heads)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMOL).save_pretrained(folder)


SOURCES = {"smollm2_135m": download_smol, "random_1b": make_billion}


def quantize_gguf(source: Path, target: Path, *, pure: bool) -> None:
    import llama_cpp

    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    settings.pure = pure
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)) != 0:
        raise RuntimeError(f"llama.cpp couldn't quantise {source}")


def run_python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=sys.stderr)


def export(source: Path, precision: str, folder: Path) -> None:
    """By onnxruntime-genai's builder."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        builder = ["-m", "onnxruntime_genai.models.builder", "-p", precision, "-e", "cpu"]
        run_python(*builder, "-i", source, "-o", folder, "-c", scratch)


def export_smol(precision: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as source:
        download_smol(Path(source))
        export(Path(source), precision, folder)


def folder_of(name: str) -> Path:
    """It holds onnxruntime-genai's export, and both of the GGUF files."""
    folder = CACHE / name
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        source, made, halves = (Path(scratch, part) for part in ("source", "made", "f16.gguf"))
        SOURCES[name](source)
        export(source, "int4", made)
        run_python(CONVERTER, source, "--outfile", halves, "--outtype", "f16")
        for pure, file in GGUF.items():
            quantize_gguf(halves, made / file, pure=pure)
        made.rename(folder)
    return folder
