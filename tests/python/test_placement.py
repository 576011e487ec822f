"""Where operators run, and the page that says so."""

import json
import subprocess
from pathlib import Path

# What may fall back: all but products, pooling and elementwise work, of which recurrent cells are
# made. A new operator must be on `cpu` until it is listed here.
MAY_FALL_BACK = {
    *("ArgReduce", "CumulativeSum", "GatherNd", "NonMaxSuppression", "NonZero", "Range"),
    *("ScatterElements", "ScatterNd"),
}


def test_the_operators_page_is_current(programs):
    page = Path(__file__).resolve().parents[2] / "docs/operators.md"
    generated = subprocess.check_output([programs / "operator_table"], encoding="utf-8")
    assert page.read_text("utf-8") == generated, "run bin/operator_table > docs/operators.md"


def test_the_public_models_do_their_arithmetic_on_cpu(dunnock, shared):
    names = json.loads((shared / "models/cases.json").read_text())
    assert len(names) >= 48
    fallbacks = {
        (name, node["op"], node["reason"])
        for name in names
        for node in json.loads(dunnock("inspect", shared / "models" / name, "--json").stdout)[
            "nodes"
        ]
        if node["backend"] not in ("cpu", "runtime") and node["op"] not in MAY_FALL_BACK
    }
    assert not fallbacks, "\n".join(map(str, sorted(fallbacks)))
