import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has one core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

DATA = Path(__file__).parents[1] / "shared" / "data"


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not DATA.is_dir():
        pytest.skip("the public data are not beside this checkout")
    for marker in item.iter_markers("peer"):
        if missing := [program for program in marker.args if not shutil.which(program)]:
            pytest.skip(f"{missing[0]} is not installed")


@pytest.fixture(scope="session")
def data():
    """The folder of public data. Mark tests that use it `realdata`."""
    return DATA
