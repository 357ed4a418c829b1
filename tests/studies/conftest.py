import pytest
from public_data import write_data_folder


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_data_folder(tmp_path_factory.mktemp("data"))
