"""Random valid clusters, each as Terraform attributes and as the specs that those must become."""

from functools import cache
from typing import Literal, get_args, get_origin

from kubewright.errors import InvalidInput
from kubewright.lifecycle.stored.records import checked
from kubewright.spec.document import Document
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.section import bare, element, fields_by_key, is_section
from kubewright.spec.validation.reading import Reading
from tests.spec.samples import PUBLIC_KEY

TEXTS = ["", "x", "0", "true", "0s", "1h30m", "0644", "/srv/a", "a=b:NoSchedule", "a.example.com"]
TEXTS += ["https://example.com", 'Zoë says "no"\n', "10%", "100Mi", "Node", "ControlPlane"]
LEAVES = {str: TEXTS, bool: [False, True], int: [0, 1, 3, 8080, 2**31 - 1], float: [0, 0.1, 0.001]}
# An update cannot change these.
FIXED = {"cloudProvider", "clusterDNSDomain", "etcdClusters", "deletionProtection", "role"}
# These need a file or a stored secret.
FIXED |= {"addons", "encryptionConfig"}
# The local cloud has none.
FIXED |= {"hosts"}


def candidates(shape):
    if get_origin(shape) is list:
        return [[], *([item] for item in candidates(element(shape)))]
    if get_origin(shape) is dict:
        return [{}, *({"a": item} for item in candidates(element(shape)))]
    return list(get_args(shape)) if get_origin(shape) is Literal else LEAVES.get(shape, TEXTS[-2:])


@cache
def accepted(model, key):
    """The candidates that a field takes as they are."""

    def reads_as_itself(value):
        reading = Reading.__new__(Reading)
        reading.report = reading._distrust = lambda *_: None
        return reading._field(model, key, value, ()) == value

    return list(filter(reads_as_itself, candidates(bare(fields_by_key(model)[key][1].annotation))))


def section(random, model):
    data = {}
    for key, (_, info) in fields_by_key(model).items():
        shape = bare(info.annotation)
        if key in FIXED or (not info.is_required() and random.random() < 0.5):
            continue
        if is_section(shape):
            data[key] = section(random, shape)
        elif get_origin(shape) is list and is_section(element(shape)):
            data[key] = [section(random, element(shape)) for _ in range(random.randrange(2))]
        elif choices := accepted(model, key):
            # The first candidate of each type is its false, 0 or empty.
            data[key] = choices[0] if random.random() < 0.5 else random.choice(choices)
    return data


def specs(random, name):
    """By kind and name. A field that clashes with another is taken out again."""
    found = {
        ("Cluster", name): section(random, ClusterSpec) | {"cloudProvider": "local"},
        ("InstanceGroup", "main"): {"role": "ControlPlane"},
        ("InstanceGroup", random.choice("ab")): section(random, InstanceGroupSpec)
        | {"role": "Node"},
    }
    if random.random() < 0.3:
        found["SSHCredential", "admin"] = {"publicKey": PUBLIC_KEY}
    while True:
        try:
            checked(documents(found), None)
        except InvalidInput as error:
            problem = error.problems[0]
            holder, path = found[problem.kind, problem.name], problem.path[1:]
            if path[0] not in holder:  # the group has it from the Cluster
                holder = found["Cluster", name]
            if len(path) == 2 and isinstance(holder[path[0]], dict) and holder[path[0]]:
                inner = holder[path[0]]
                inner.pop(path[1] if path[1] in inner else max(inner, key=lambda k: "oidc" in k))
            else:
                del holder[path[0]]
        else:
            return found


def documents(found):
    return [
        Document(
            {"apiVersion": "kubewright/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        )
        for (kind, name), spec in found.items()
    ]


def renamed(shape, data):
    if isinstance(data, list):
        return [renamed(element(shape), item) for item in data]
    if not is_section(shape):
        return data
    fields = fields_by_key(shape)
    return {fields[key][0]: renamed(bare(fields[key][1].annotation), data[key]) for key in data}


def attributes(found):
    values = {"instance_groups": {}}
    for (kind, name), spec in found.items():
        if kind == "Cluster":
            values |= renamed(ClusterSpec, spec) | {"name": name}
        elif kind == "InstanceGroup":
            values["instance_groups"][name] = renamed(InstanceGroupSpec, spec)
        else:
            values["ssh_credentials"] = {name: {"public_key": spec["publicKey"]}}
    return values


def leaves(value, path=()):
    """Each value at any depth, with its path."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key), value[key]
            yield from leaves(value[key], (*path, key))
