import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, whose path a careless script would split."""
    directory = tmp_path / "the cache"
    monkeypatch.setenv("KUBEWRIGHT_CACHE", str(directory))
    return directory
