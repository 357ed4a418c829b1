import matplotlib
import pytest

matplotlib.use("agg")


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
