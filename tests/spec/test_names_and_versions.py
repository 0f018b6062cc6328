import pytest

from kubewright.errors import InvalidInput
from kubewright.spec.names import check_cluster_name
from kubewright.spec.versions import resolve_kubernetes_version


@pytest.mark.parametrize("name", ["a", "123", "my-shop.example.com", "a" * 63 + ".example.com"])
def test_good_names(name):
    assert check_cluster_name(name) is None


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, "is a path") for name in ("..", ".", "../a", "/a", "a/b", "a\\b")),
        *((name, "not a valid") for name in ("", "A", "a_b", "-a", "a.", "a\n", "é", "a" * 64)),
        ("a." * 100 + "a", "at most 200"),
    ],
)
def test_bad_names(name, words):
    with pytest.raises(InvalidInput, match=words):
        check_cluster_name(name)


@pytest.mark.parametrize(
    ("desired", "pinned", "resolved"),
    [
        (None, None, "1.34.3"),
        (None, "1.32.1", "1.32.1"),
        ("1.33", None, "1.33.4"),
        ("v1.34.3", None, "1.34.3"),
        ("1.33", "1.33.1", "1.33.1"),
        ("1.33.1", "1.33.1", "1.33.1"),
        ("1.33.4", "1.33.1", "1.33.4"),
        ("v1.34", "1.33.1", "1.34.3"),
    ],
)
def test_versions(desired, pinned, resolved):
    assert resolve_kubernetes_version("local", desired, pinned) == resolved


@pytest.mark.parametrize("desired", ["1.30", "1.3", "1.34.1", "1", "latest", ""])
def test_unsupported_versions_list_the_supported(desired):
    with pytest.raises(InvalidInput, match=r"1\.32\.3, 1\.33\.4, 1\.34\.3"):
        resolve_kubernetes_version("local", desired, "1.34.3")


def test_unsupported_cloud():
    with pytest.raises(InvalidInput, match="not supported"):
        resolve_kubernetes_version("gce", None)
