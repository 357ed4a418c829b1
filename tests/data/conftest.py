import pytest

from enoughdata._errors import ON_COMMAND_LINE


@pytest.fixture
def flags():
    """Messages are worded for the command line."""
    before = ON_COMMAND_LINE.set(True)
    yield
    ON_COMMAND_LINE.reset(before)
