"""A Git LFS pointer in a model's place."""

import dunnock
import pytest
from test_cli_bad_input import POINTER


def test_a_pointers_bytes_are_named():
    with pytest.raises(dunnock.Error, match="Git LFS pointer"):
        dunnock.load(POINTER)
