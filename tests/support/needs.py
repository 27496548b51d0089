"""These marks skip for what a machine may lack. In CI, conftest makes any skip fail."""

import os
import shutil

import pytest


def needs_program(name):
    return pytest.mark.skipif(shutil.which(name) is None, reason=f"{name} is not installed")


needs_namespaces = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
