"""The options of sessions and runs. Each is honoured, or can't change a result, or is refused."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from .. import _core
from .._options import Context, Options
from . import _errors

CPU = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]

# The beginnings of the keys of configuration entries that can't change a result here. They concern
# threads, memory or ONNX Runtime's own rewrites, or allow a loss of precision and don't demand it.
_IDLE_KEYS = (
    "disable_synchronize_execution_providers",
    "gpu_graph_id",
    "memory.",
    "mlas.",
    "optimization.",
    "session.allow_released_opsets_only",
    "session.disable_aot_function_inlining",
    "session.disable_prepacking",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op",
    "session.intra_op",
    "session.load_model_format",
    "session.qdq_matmulnbits_accuracy_level",
    "session.qdqisint8allowed",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.use_ort_model_bytes",
    "session.x64quantprecision",
)
# Entries that ask for what Dunnock does anyway.
_USUAL_ENTRIES = {
    "ep.context_enable": "0",
    "session.disable_cpu_ep_fallback": "0",
    "session.disable_double_qdq_remover": "0",
    "session.disable_quant_qdq": "0",
    "session.enable_quant_qdq_cleanup": "0",
    "session.set_denormal_as_zero": "1",
    "session.strict_shape_type_inference": "0",
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _refuse(what: str, way_out: str) -> NoReturn:
    raise _errors.NotImplemented(f"Dunnock doesn't implement {what}; {way_out}")


class _Settings:
    """The class's attributes are the options and their defaults. No other may be set."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            kind = type(getattr(self, name))
            if not (isinstance(value, str) if kind is str else hasattr(value, "__index__")):
                raise TypeError(f"{name}: expected {kind.__name__}, but got {type(value).__name__}")
            value = kind(value)
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError("a configuration entry's key and value must be strings")
        if not key.startswith(_IDLE_KEYS) and _USUAL_ENTRIES.get(key) != value:
            _refuse(f'the configuration entry "{key}" with the value "{value}"', "leave it out")
        self._entries[key] = value

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f'the {type(self).__name__} have no configuration entry "{key}"')
        return self._entries[key]


class SessionOptions(_Settings):
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    enable_profiling = False
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads = 0
    intra_op_num_threads = 0
    optimized_model_filepath = ""
    profile_file_prefix = "onnxruntime_profile_"
    use_deterministic_compute = False
    use_per_session_threads = True

    def __init__(self) -> None:
        super().__init__()
        self._dimensions: dict[str, int] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dimensions[name] = size

    def has_providers(self) -> bool:
        return False

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> NoReturn:
        _refuse("dimensions' denotations", "use add_free_dimension_override_by_name")

    def add_initializer(self, name: str, value: object) -> NoReturn:
        _refuse("weights from outside the model", "make them inputs, or save them in it")

    def add_external_initializers(self, names: Sequence[str], values: object) -> NoReturn:
        _refuse("external weights in memory", "load the model by its path")

    def add_external_initializers_from_files_in_memory(self, *files: object) -> NoReturn:
        _refuse("external weights in memory", "load the model by its path")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        _refuse("ONNX Runtime's operator libraries", "give dunnock.load a CustomOperator")

    def _for_load(self) -> Options:
        if self.optimized_model_filepath:
            _refuse("optimized_model_filepath", "`dunnock compile` writes a file that loads faster")
        spins = self._entries.get("session.intra_op.allow_spinning") != "0"
        return {
            "context": Context(max(self.intra_op_num_threads, 0), spin=None if spins else 0),
            "optimize": self.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
        }


class RunOptions(_Settings):
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        super().__init__()
        self._stop = _core.Stop()
        self._terminates = False

    @property
    def terminate(self) -> bool:
        """While it is set, runs with these options fail, and so do those in progress."""
        return self._terminates

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._stop.request()
        elif self._terminates:
            self._stop = _core.Stop()
        self._terminates = value

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        _refuse("LoRA adapters", "give their weights as inputs")


def get_available_providers() -> list[str]:
    return [CPU]


def check_providers(providers: Providers | None, options: Sequence[Any] | None) -> None:
    """As in ONNX Runtime, a provider that isn't available is passed over with a warning."""
    if providers is None:
        return
    if not isinstance(providers, Sequence):
        raise ValueError("providers must be a sequence")
    if options is not None and len(options) != len(providers):
        raise ValueError("providers and provider_options must be of one length")
    for provider in [providers] if isinstance(providers, str) else providers:
        name = provider[0] if isinstance(provider, tuple) else provider
        if not isinstance(name, str):
            raise ValueError("a provider must be a name, or a tuple of a name and a dict")
        if name != CPU:
            warnings.warn(f"the provider {name} isn't available, so {CPU} is used", stacklevel=3)
