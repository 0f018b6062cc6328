import pytest

from kubewright.lifecycle.self_managed.scrubbing import scrubbed


@pytest.mark.parametrize(
    ("line", "clean"),
    [
        ("a -----BEGIN EC PRIVATE KEY-----\nxx\n-----END EC PRIVATE KEY----- b", "a (hidden) b"),
        ("cut short: -----BEGIN PRIVATE KEY-----\nxx", "cut short: (hidden)"),
        ("token=eyJhbGciOiJS.eyJzdWIiOiJ4.c2ln end", "token=(hidden) end"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer (hidden)"),
        ("pull https://me:pw@mirror.example/v2", "pull https://(hidden)@mirror.example/v2"),
        ("dsn=postgres://me:pw@db/a", "dsn=postgres://(hidden)@db/a"),
        ("&Container{Env:{Value:pw,},} start failed in", "&Container{(hidden)} start failed in"),
        ("dial https://10.0.0.1:443 for a@b", "dial https://10.0.0.1:443 for a@b"),
    ],
)
def test_what_looks_like_a_secret_is_hidden(line, clean):
    assert scrubbed(line) == clean
