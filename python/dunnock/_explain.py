"""What is in a model, where its time goes, and where its numbers go wrong."""

from collections.abc import Callable
from dataclasses import dataclass, field

from . import _core
from ._types import Array, Node, TensorInfo

_LISTED_WORKLOADS = 20


@dataclass(frozen=True)
class NearMiss:
    """Nodes that have the operators of a pattern, such as GELU's, but weren't fused into one."""

    node: int  # The last of them, as an index into the nodes.
    pattern: str  # What they would have become.
    reason: str


@dataclass(frozen=True)
class Inspection:
    """What is in a model, and where each part of it runs."""

    nodes: tuple[Node, ...] = field(repr=False)
    runnable: bool  # Whether every node has a back end.
    weight_bytes: int
    operations: int  # In one run, where a multiply-add is two.
    working_bytes: int  # A session's memory, less its inputs and outputs.
    exact: bool  # False if those figures leave out what depends on unknown shapes or the data.
    near_misses: tuple[NearMiss, ...] = field(repr=False)
    _held: _core.Inspection = field(repr=False, compare=False)

    def to_json(self) -> str:
        """What `dunnock inspect --json` prints."""
        return self._held.to_json()

    def to_dot(self) -> str:
        """The graph for Graphviz, coloured by back end."""
        return self._held.to_dot()

    def to_html(self, title: str = "") -> str:
        """A web page that needs no other file."""
        return self._held.to_html(title)


@dataclass(frozen=True)
class Timing:
    """Figures for whole runs."""

    threads: int
    load_ms: float
    first_run_ms: float
    min_ms: float
    median_ms: float
    p99_ms: float
    runs: int
    peak_memory_bytes: int  # Of the whole process.


@dataclass(frozen=True)
class WorkloadProfile:
    """One workload's part in a run. In a loop, the figures are those of all trips."""

    id: int
    name: str
    backend: str
    kernel: str
    nodes: tuple[int, ...]  # Indices into Model.nodes.
    operators: tuple[str, ...]
    reason: str  # Why it isn't on the first choice of back end.
    inputs: tuple[TensorInfo, ...] = field(repr=False)
    outputs: tuple[TensorInfo, ...] = field(repr=False)
    calls: int
    operations: int
    bytes: int
    median_ms: float
    gflop_per_s: float
    gb_per_s: float


@dataclass(frozen=True)
class OperatorProfile:
    """The sums over one back end's workloads of one operator. Elementwise operators count with what
    they are fused to."""

    op: str  # Several that run as one are joined by " + ".
    backend: str
    workloads: int
    operations: int
    bytes: int
    ms: float


class Profile:
    """Where a model's time goes. It prints as the totals by operator, and the slowest workloads."""

    def __init__(self, measured: _core.Profile, inspect: Callable[[], Inspection]) -> None:
        self._core = measured
        self._inspect = inspect
        self.timing: Timing = measured.timing()
        # In the order that they first ran.
        self.workloads: tuple[WorkloadProfile, ...] = measured.workloads()
        # The slowest first.
        self.operators: tuple[OperatorProfile, ...] = measured.operators()
        # The time for plans, which a run makes for new shapes: the median, and the first run's.
        self.planning_ms: float = measured.planning_ms
        self.first_planning_ms: float = measured.first_planning_ms

    def to_json(self) -> str:
        """What `dunnock profile --json` prints."""
        return self._core.to_json()

    def to_trace(self) -> str:
        """The timeline in Chrome's trace format, which Perfetto opens."""
        return self._core.to_trace()

    def to_html(self, title: str = "") -> str:
        """A web page that needs no other file."""
        return self._core.to_html(self._inspect()._held, title)

    def __str__(self) -> str:
        slowest = sorted(self.workloads, key=lambda each: -each.median_ms)[:_LISTED_WORKLOADS]
        width = max((len(each.kernel) for each in slowest), default=0)
        lines = [
            f"{each.ms:9.3f} ms  {each.backend:8}{each.op} x{each.workloads}"
            for each in self.operators
        ]
        lines += [
            f"{self.planning_ms:9.3f} ms  planning ({self.first_planning_ms:.3f} ms in the first run)",
            f"{self.timing.median_ms:9.3f} ms  a whole run",
            f"\nThe slowest {len(slowest)} of {len(self.workloads)} workloads:",
        ]
        lines += [
            f"{each.median_ms:9.3f} ms  {each.backend:8}{each.kernel:{width}}  {each.name}"
            for each in slowest
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class Difference:
    """How far a tensor is from the one that it should be, in real values."""

    relative: float  # The norm of the difference over that of the trusted tensor.
    largest: float  # In one element.


@dataclass(frozen=True)
class Finding:
    kind: str  # Such as "workload", "expected" or "half_overflow".
    is_difference: bool  # Otherwise it is a warning.
    workload: int | None  # Its id, or None for an input or an output.
    name: str
    message: str


@dataclass(frozen=True)
class WorkloadComparison:
    id: int
    name: str
    backend: str
    kernel: str
    made: Difference | None  # Beside what the trusted back ends get from the same inputs.
    carried: Difference | None  # The error that its inputs already had.
    total: Difference | None  # Beside the unoptimised graph's tensors.
    departs: bool  # Whether it makes more error than rounding explains.


@dataclass(frozen=True)
class OutputComparison:
    name: str
    total: Difference  # Beside the unoptimised graph's.
    expected: Difference | None  # Beside the caller's.


@dataclass(frozen=True)
class Comparison:
    """Where a model's numbers go wrong."""

    agrees: bool  # Whether no finding is a difference.
    findings: tuple[Finding, ...]
    workloads: tuple[WorkloadComparison, ...] = field(repr=False)
    outputs: tuple[OutputComparison, ...]
    tensors: dict[str, Array] = field(repr=False, compare=False)  # Filled by `keep_tensors`.
    _json: str = field(repr=False)

    def to_json(self) -> str:
        """What `dunnock compare --json` prints."""
        return self._json
