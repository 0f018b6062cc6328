"""A repository with volumes in every kind of service, and seeded random damage to its files."""

import json
import logging
import random
import re
import shutil

import yaml

from tests.e2e.users import eventually, manifest, pod

APPLY = ("apply", "-f", "repo/cluster.yaml")
NAME = "volumes"
_SIZE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}


def thing(kind, name, version="v1", *, namespace=None, **rest):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}


def claim(name, namespace=None, **spec):
    return thing("PersistentVolumeClaim", name, namespace=namespace, spec=_SIZE | spec)


def stateful_set(name, replicas=2, policy="Delete", size="1Mi"):
    storage = _SIZE | {"resources": {"requests": {"storage": size}}}
    spec = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"app": name}},
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy, "whenScaled": policy},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod(name)["spec"]},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": storage}],
    }
    return thing("StatefulSet", name, "apps/v1", spec=spec)


def database_crd():
    engine = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    engine["x-kubernetes-validations"][0]["message"] = "it is immutable"
    fields = {"type": "object", "properties": {"engine": engine, "size": {"type": "integer"}}}
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"scale": scale}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": fields}}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Database", "plural": "databases"},
        "versions": [version | {"schema": schema}],
    }
    return thing(
        "CustomResourceDefinition", "databases.example.com", "apiextensions.k8s.io/v1", spec=spec
    )


def database(name, engine="one", size=3):
    spec = {"engine": engine, "size": size}
    return thing("Database", name, "example.com/v1", namespace="default", spec=spec)


def volume(name, **spec):
    """Return a PersistentVolume on a node's own disk, and the claim that it is reserved for."""
    spec |= {"accessModes": _SIZE["accessModes"], "capacity": {"storage": "1Mi"}}
    spec |= {"hostPath": {"path": f"/{name}"}, "claimRef": {"namespace": "default", "name": name}}
    return thing("PersistentVolume", name, spec=spec), claim(name, storageClassName="")


def owned_by(owner, body):
    names = {key: owner["metadata"][key] for key in ("name", "uid")}
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **names}
    return body | {"metadata": body["metadata"] | {"ownerReferences": [reference]}}


def as_yaml(*objects):
    # Through JSON, so that a shared value is not written as an alias.
    return yaml.safe_dump_all(json.loads(json.dumps(objects)), sort_keys=False)


def _files():
    services = {
        "plain": {"manifests": ["plain"]},
        "layered": {"kustomize": "layered", "namespace": "layered"},
        "charted": {"helm": {"chart": "chart", "values": {"enabled": True}}},
        "custom": {"manifests": ["custom/crd.yaml", "custom/database.yaml"]},
    }
    services = {name: {"timeout": "30s"} | each for name, each in services.items()}
    documents = yaml.safe_load_all(manifest(NAME, cluster={"services": services}))
    return {
        # The Cluster comes last, so that the file ends with its services.
        "cluster.yaml": as_yaml(*reversed(list(documents))),
        "plain/claim.yaml": as_yaml(claim("plain", storageClassName="local"), thing("Secret", "a")),
        "plain/store.yaml": as_yaml(stateful_set("store")),
        "layered/kustomization.yaml": as_yaml({"resources": ["namespace.yaml", "claim.yaml"]}),
        "layered/namespace.yaml": as_yaml(thing("Namespace", "layered")),
        "layered/claim.yaml": as_yaml(claim("layered")),
        "chart/Chart.yaml": as_yaml({"apiVersion": "v2", "name": "chart", "version": "1.0.0"}),
        "chart/values.yaml": "enabled: false\n",
        "chart/templates/claim.yaml": (
            "{{- if .Values.enabled }}\n" + as_yaml(claim("charted")) + "{{- end }}\n"
        ),
        "chart/templates/store.yaml": as_yaml(stateful_set("charted")),
        "custom/crd.yaml": as_yaml(database_crd()),
        "custom/database.yaml": as_yaml(database("orders")),
    }


class Repository:
    def __init__(self, user):
        self.user, self.directory = user, user.home / "repo"
        self.volumes = {}

    def reset(self):
        shutil.rmtree(self.directory, ignore_errors=True)
        for name, text in _files().items():
            self.write(name, text)

    def write(self, name, text):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.directory / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def plan(self):
        return json.loads(self.user.kubewright(*APPLY, "-o=json").stdout)

    def losses(self):
        found = (change["data_loss"] for change in self.plan()["changes"])
        return {loss["name"]: [*loss["claims"], *loss["objects"]] for loss in found if loss}

    def apply(self, *allowed, code=0):
        flags = [f"--allow-data-loss={name}" for name in allowed]
        return self.user.kubewright(*APPLY, "--yes", *flags, code=code)

    def bring_up(self):
        """Create the cluster and the claims, and put a marker file into each volume."""
        user = self.user
        self.reset()
        self.apply()
        # As an operator would: the custom resource owns an object that owns the claim.
        user.create(owned_by(user.get("database", "orders"), thing("ConfigMap", "orders")))
        user.create(owned_by(user.get("configmap", "orders"), claim("orders")))
        eventually(lambda: len(self._bound()) == 8)
        self.volumes = self._bound()
        for name, (_, directory) in self.volumes.items():
            (directory / "marker").write_text(name)

    def assert_data_is_kept(self):
        bound = self._bound()
        assert {name: bound.get(name) for name in self.volumes} == self.volumes
        for name, (_, directory) in self.volumes.items():
            assert (directory / "marker").read_text() == name

    def restore(self):
        """Undo every edit. Only claims that an edit has added may be lost on the way."""
        self.reset()
        if changes := self.plan()["changes"]:
            losses = [change["data_loss"] for change in changes if change["data_loss"]]
            for loss in losses:
                assert not self.volumes.keys() & {loss["name"], *loss["claims"]}
            self.apply(*(loss["name"] for loss in losses))
            self.user.kubewright(*APPLY, "--detailed-exitcode")
        self.assert_data_is_kept()

    def survive(self, seed):
        """Damage the files as the seed says, apply them, and check that no data is lost."""
        rng = random.Random(seed)
        done = [rng.choice(_DAMAGE)(rng, self._some_file(rng)) for _ in range(rng.choice((1, 2)))]
        result = self.apply(code=None)
        logging.getLogger(__name__).warning(
            "%s: exit %s\n%s", done, result.returncode, result.stderr
        )
        assert result.returncode in (0, 1)
        self.assert_data_is_kept()
        self.restore()

    def _some_file(self, rng):
        files = sorted(path for path in self.directory.rglob("*") if path.is_file())
        return rng.choice([*files, *self.directory.glob("cluster.yaml")])

    def _bound(self):
        """Return the UID and the directory of each bound claim that is not being deleted."""
        (cluster,) = self.user.directories()
        return {
            f"PersistentVolumeClaim/{metadata['namespace']}/{metadata['name']}": (
                metadata["uid"],
                cluster / "volumes" / each["spec"]["volumeName"],
            )
            for each in self.user.get("persistentvolumeclaims", "-A")
            if each["status"]["phase"] == "Bound"
            and "deletionTimestamp" not in (metadata := each["metadata"])
        }


def _split(file):
    """Return the text that damage spares, and the rest. Other edits would only replace nodes."""
    text = file.read_text()
    start = max(text.find("  services:"), 0) if file.name == "cluster.yaml" else 0
    return text[:start], text[start:]


def _truncate(rng, file):
    spared, text = _split(file)
    file.write_text(spared + text[: (length := rng.randrange(len(text) + 1))])
    return f"truncate {file} after {length} characters"


def _empty(rng, file):
    file.write_text(_split(file)[0])
    return f"empty {file}"


def _rename(rng, file):
    name = rng.choice((f"{file.name}.bak", f"old-{file.name}", f"_{file.name}", file.stem))
    return f"rename {file} to {file.rename(file.with_name(name)).name}"


def _move(rng, file):
    root = next(directory for directory in file.parents if directory.name == "repo")
    directory = rng.choice((file.parent / "old", root / "plain", root / "chart/templates", root))
    directory.mkdir(exist_ok=True)
    return f"move {file} to {file.replace(directory / file.name)}"


def _edit_a_line(rng, file, edit):
    spared, text = _split(file)
    lines = text.splitlines(keepends=True)
    # Without its timeout, a service that cannot start would take minutes to fail.
    if not (choices := [number for number, line in enumerate(lines) if "timeout" not in line]):
        return f"leave {file}"
    old = lines[number := rng.choice(choices)]
    lines[number] = edit(old)
    file.write_text(spared + "".join(lines))
    return f"in {file}, {old!r} becomes {lines[number]!r}"


def _drop_a_line(rng, file):
    return _edit_a_line(rng, file, lambda line: "")


def _change_a_value(rng, file):
    def other(match):
        word = match[0]
        if word[0].isdigit():
            return rng.choice("013") + word[1:]
        opposites = {"true": "false", "false": "true", "Delete": "Retain"}
        return opposites.get(word, rng.choice((word + "x", word[:-1])))

    return _edit_a_line(rng, file, lambda line: re.sub(r"\w+(?=\W*$)", other, line, count=1))


_DAMAGE = (_truncate, _empty, _rename, _move, *(_drop_a_line, _change_a_value) * 2)
