import gc
import os
from pathlib import Path

import matplotlib
import pytest

# An encoder that happens to be installed would be tried as a rival model.
os.environ["HF_HUB_CACHE"] = str(Path(__file__).with_name("no encoders"))
matplotlib.use("agg")
# With PyTorch and the other libraries loaded, each full collection of garbage walks millions of objects.
gc.set_threshold(100_000, 50, 100)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Unpacked archives and the like stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENOUGHDATA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def run_cli(capsys):
    """Run the command line in this process; return its exit status, standard output and standard error."""
    from enoughdata.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold a timestamp, and workers refuse to run unless they all name each test alike."""
    return argname if isinstance(val, bytes) else None
