"""The lint that keeps the folders in order."""

import pytest
from check_includes import circles, faults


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
        ("src/core/a.cpp", "platform/b.hpp", True),
        ("src/platform/a.cpp", "core/b.hpp", False),
        ("src/platform/a.cpp", "linux/futex.h", True),
        ("src/core/a.cpp", "linux/futex.h", False),
        ("cli/a.cpp", "dlfcn.h", False),
        ("src/frames/a.cpp", "backends/b.hpp", True),
        ("src/frames/a.cpp", "backends/cpu/kernels/b.hpp", False),
        ("src/passes/a.cpp", "backends/ref/b.hpp", True),
        ("src/passes/a.cpp", "backends/cpu/b.hpp", False),
        ("src/runtime/a.cpp", "backends/cpu/b.hpp", True),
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


@pytest.mark.parametrize(("header", "allowed"), [("armnn/Own.hpp", True), ("armnn/B.hpp", False)])
def test_arm_nn_s_headers_are_our_own(tmp_path, header, allowed):
    (tmp_path / "compat/include/armnn").mkdir(parents=True)
    (tmp_path / "compat/include/armnn/Own.hpp").touch()
    (tmp_path / "compat/a.cpp").write_text(f'#include "{header}"\n')
    assert len(list(faults(tmp_path))) == (0 if allowed else 1)


@pytest.mark.parametrize(
    ("second", "allowed"),
    [
        ("import os.path\nfrom . import _core", True),
        ("from .first import A", False),
        ("from . import first", False),
        ("from . import A", False),
        ("import dunnock", False),
        ("from dunnock.first import A", False),
        ("def f():\n    from .first import A", False),
        ("if TYPE_CHECKING:\n    from .first import A", False),
    ],
)
def test_python_imports(tmp_path, second, allowed):
    package = tmp_path / "python/dunnock"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from .first import A")
    (package / "_core.pyi").write_text("from .first import A")
    (package / "first.py").write_text("from .second import B")
    (package / "second.py").write_text(second)
    assert len(list(circles(tmp_path))) == (0 if allowed else 1)
