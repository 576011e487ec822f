"""Tiny TFLite models for the tests of the command line, whose ports are quantised."""

import numpy as np
import tflite_models as tfl


def dequantizer(size, scale, zero_point):
    """Gives the real values of an int8 input."""
    stored = tfl.given(np.zeros(size, np.int8), scale, zero_point, name="x")
    return tfl.pack(tfl.tables(tfl.Graph(tfl.Node("DEQUANTIZE", [stored], [tfl.result()]))))
