import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

# PyKEEN makes its data folder on import.
os.environ.setdefault("PYSTOW_HOME", str(Path(__file__).parent.parent / ".pytest_cache" / "pystow"))

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # or else every collection searches all that the tests import


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def data_folder():
    if "PYG_FAIR_DATA" not in os.environ:
        pytest.skip("real data: set PYG_FAIR_DATA (see docs/benchmarks.md)")
    return Path(os.environ["PYG_FAIR_DATA"]).resolve()


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
