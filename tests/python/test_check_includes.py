"""The lint that keeps the folders in order."""

import pytest
from check_includes import faults


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("src/graph/a.cpp", "ops/b.hpp", True),
        ("src/ops/a.cpp", "graph/b.hpp", False),
        ("src/ops/a.cpp", "../graph/b.hpp", False),
        ("src/backends/cpu/a.cpp", "backends/backend.hpp", True),
        ("src/backends/cpu/kernels/a.cpp", "backends/cpu/b.hpp", True),
        ("src/backends/cpu/a.cpp", "backends/ref/b.hpp", False),
        ("src/formats/a.cpp", "formats/onnx/b.hpp", True),
        ("cli/a.cpp", "dunnock/model.hpp", True),
        ("cli/a.cpp", "core/b.hpp", True),
        ("src/runtime/a.cpp", "explain/b.hpp", False),
        ("examples/a.c", "core/b.hpp", False),
        ("compat/a.hpp", "core/b.hpp", False),
        ("include/dunnock/a.hpp", "core/b.hpp", False),
    ],
)
def test_direction(tmp_path, source, header, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include <vector>\n#include "{header}"\n')
    assert len(list(faults(tmp_path))) == (0 if allowed else 1)
