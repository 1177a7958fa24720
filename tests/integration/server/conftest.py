import pytest
from support import start_server


@pytest.fixture(scope="session")
def corrections_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("corrections")


@pytest.fixture(scope="session")
def server_url(demo_run, corrections_directory):
    with start_server(demo_run.directory, "--corrections", corrections_directory) as (_, url):
        yield url
