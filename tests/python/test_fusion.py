"""Which nodes each back end runs as one."""

import dunnock
import numpy as np
import pytest
from dunnock import op

X = np.linspace(-2, 2, 32, dtype=np.float32).reshape(4, 8)
ADD, MULTIPLY, ABS = op.Binary("add"), op.Binary("multiply"), op.Unary("abs")


def groups(backend, build):
    builder = dunnock.Builder()
    for index, value in enumerate(build(builder.add, builder.input("x", "float32", X.shape))):
        builder.output(f"y{index}", value)
    model = dunnock.Model(builder.build(), backends=[backend], optimize=False, cache_folder="")
    return [each.operators for each in model.profile(X, seconds=0).workloads if each.operators]


@pytest.fixture(params=["cpu", "opencl"])
def backend(request, programs):
    if request.param == "opencl" and not list(programs.parent.glob("lib/dunnock/opencl-*.so")):
        pytest.skip("this build has no OpenCL plug-in")
    return request.param


def test_a_run_of_elementwise_nodes_is_one_workload(backend):
    def build(add, x):
        return [add(ADD, x, add(MULTIPLY, add(ABS, x), X[0]))]

    assert groups(backend, build) == [("Abs", "Multiply", "Add")]


def test_a_value_with_another_use_ends_a_run(backend):
    def build(add, x):
        shared = add(ABS, add(MULTIPLY, x, x))
        return [shared, add(ADD, shared, x)]

    assert groups(backend, build) == [("Multiply", "Abs"), ("Add",)]


def test_a_node_that_enlarges_the_result_is_not_fused(backend):
    def build(add, x):
        return [add(ADD, add(ABS, x), np.ones((3, 1, 1), np.float32))]

    assert groups(backend, build) == [("Abs",), ("Add",)]


def test_a_product_keeps_its_residual(backend):
    def build(add, x):
        residual = add(ABS, x)
        return [add(ADD, residual, add(op.FullyConnected(), x, np.eye(8, dtype=np.float32)))]

    assert groups(backend, build) == [("Abs",), ("FullyConnected", "Add")]
