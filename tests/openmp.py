"""LightGBM and XGBoost load only beside the OpenMP library, which macOS lacks unless someone has installed it."""

import os

import pytest

from enoughdata._tables.boosting import lightgbm_release


def need_openmp():
    if lightgbm_release() is None and not os.environ.get("CI"):
        pytest.skip("needs OpenMP; on macOS: brew install libomp")
