"""Small models for the tests of the Python module, and a way to run a script with it."""

import sys
import textwrap

import dunnock
import numpy as np
from dunnock import op
from installed import BUILD, call

X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)


def doubler(dtype=np.float32, shape=(None, 3), quantization=None, **options):
    """y is x + x, and `same` is x."""
    builder = dunnock.Builder()
    x = builder.input("x", dtype, shape, quantization)
    builder.output("y", builder.add(op.Binary("add"), x, x, name="twice"))
    builder.output("same", x)
    return dunnock.Model(builder.build(), **options)


def accumulator():
    """The sum of all the inputs so far."""
    builder = dunnock.Builder()
    total = builder.variable("total", [0.0])
    now = builder.add(op.Binary("add"), builder.read(total), builder.input("x", "float32", [1]))
    builder.write(total, now)
    builder.output("y", now)
    return dunnock.Model(builder.build())


def counter(**options):
    """Counts to its input, one trip at a time. It would take years to reach ENDLESS."""
    builder = dunnock.Builder()

    def body(trip):
        return dunnock.TripResult([builder.add(op.Binary("add"), trip.carried[0], 1)])

    (count,) = builder.add_loop(body, most_trips=builder.input("trips", "int64", []), carried=[0])
    builder.output("count", count)
    limits = {"loop_trips": 2**62, "operations": 2**62}
    return dunnock.Model(builder.build(), **{"limits": limits, **options})


ENDLESS = 2**60


def run_python(*arguments, status=0, folders=()):
    """Runs a new interpreter, which can import the built package and this file."""
    path = ":".join(map(str, [BUILD / "python", __file__.rpartition("/")[0], *folders]))
    return call(sys.executable, *arguments, status=status, env={"PYTHONPATH": path})


def run_script(script, status=0):
    imports = "import dunnock, os, signal, threading\nfrom module_models import *\n"
    return run_python("-c", imports + textwrap.dedent(script), status=status)
