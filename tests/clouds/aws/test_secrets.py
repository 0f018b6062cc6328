"""Every field that may hold a secret, through the commands that print a spec's values."""

from pathlib import Path

from tests.clouds.aws.account import APPLY, NAME, write

PASSWORD = 'plugins."io.containerd.grpc.v1.cri".registry.configs."a.example".auth.password'


def write_with(secret, containerd):
    hooks = [
        {"name": "plain", "manifest": f"ExecStart=/bin/login {secret}"},
        {"execContainer": {"image": "a/b", "command": [secret], "environment": {"A": secret}}},
    ]
    assets = [{"path": "/srv/token", "content": secret}]
    mirrors = {"registryMirrors": {"docker.io": [f"https://{secret}@mirror.example"]}}
    inline = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}
    cluster = {"hooks": hooks, "fileAssets": assets, "containerd": containerd | mirrors}
    cluster["services"] = {"a": {"manifests": [inline | {"stringData": {"a": secret}}]}}
    parts = [{"name": "a.sh", "type": "text/x-shellscript", "content": secret}]
    write(cluster, nodes={"additionalUserData": parts, "hooks": hooks, "fileAssets": assets})


def test_no_plan_or_dump_has_one(aws, kw):
    said = ""
    for secret, containerd in {
        "first-s3cret": {"configAdditions": {PASSWORD: "first-s3cret"}},
        "second-s3cret": {"configOverride": 'password = "second-s3cret"'},
    }.items():
        write_with(secret, containerd)
        said += kw("apply -f c.yaml") + kw("apply -f c.yaml -o json") + kw(APPLY)
        kw(f"toolbox dump {NAME} --dir {secret[0]}")
        said += "".join(file.read_text() for file in Path(secret[0]).rglob("*.*"))
    assert "s3cret" not in said
    for told in ("spec.hooks[0].name", "configAdditions", '"name": "a.sh"', "/srv/token"):
        assert told in said
    write()
    assert "s3cret" not in kw("apply -f c.yaml") + kw(f"delete cluster {NAME}")
    kw(APPLY)
    assert "update Cluster" not in kw("apply -f c.yaml")
