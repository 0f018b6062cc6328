import pytest

from tests.ssh.rack import rack_in


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    with rack_in(tmp_path_factory.mktemp("rack")) as made:
        yield made
