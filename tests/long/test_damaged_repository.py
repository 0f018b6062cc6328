"""No random damage to a repository's files costs data. `make test` tries a few of these seeds."""

import pytest

from tests.e2e.users import user_at
from tests.e2e.volume_repository import Repository

pytestmark = pytest.mark.binaries


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("volumes")) as user:
        (repository := Repository(user)).bring_up()
        yield repository


@pytest.mark.parametrize("seed", range(200))
def test_every_bound_claim_keeps_its_uid_and_its_marker(repository, seed):
    repository.reset()
    repository.survive(seed)
