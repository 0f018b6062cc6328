"""Whatever a user's configuration once encrypted stays readable."""

from kubewright.pki.encryption import merged

OWN, PLAIN = {"secretbox": {"keys": [{"name": "own"}]}}, {"identity": {}}
OLD, NEW = ({"aescbc": {"keys": [{"name": name}]}} for name in ("old", "new"))
FIRST = [{"resources": ["secrets", "configmaps"], "providers": [OLD]}]
SECOND = [{"resources": ["secrets"], "providers": [NEW]}]


def test_without_one_only_the_clusters_own_key_is_used():
    assert merged(OWN, [], [], in_use=False) == [{"resources": ["secrets"], "providers": [OWN]}]


def test_the_newest_encrypts_and_every_earlier_key_and_resource_is_still_read():
    assert merged(OWN, SECOND, FIRST + SECOND, in_use=True) == [
        {"resources": ["secrets"], "providers": [NEW, OWN, OLD, PLAIN]},
        {"resources": ["configmaps"], "providers": [OWN, OLD, NEW, PLAIN]},
    ]


def test_one_that_is_stored_but_not_turned_on_only_decrypts():
    (entry,) = merged(OWN, SECOND, SECOND, in_use=False)
    assert entry["providers"] == [OWN, NEW, PLAIN]
