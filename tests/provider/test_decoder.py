"""Whatever Terraform's types allow gets a verdict, and never an exception of another kind."""

import threading
from contextlib import suppress
from decimal import Decimal
from random import Random

import pytest

from kubewright.errors import KubewrightError
from kubewright.provider.install import RELEASES
from kubewright.provider.kops.provider import Kops
from kubewright.provider.kubewright import Kubewright
from kubewright.provider.protocol.handlers import Call, Refused
from kubewright.provider.protocol.schema import ListOf, MapOf, Object, Primitive
from kubewright.provider.protocol.unknown import Unknown
from kubewright.provider.protocol.values import decode, encode
from kubewright.registry import clouds_with
from kubewright.registry.features import Feature
from tests.provider.generated import TEXTS

ODD = ["\0", "\n", "${x}", "../..", "é" * 300, "[", "{}", "null", "-1", "1e999", "::/0", "a: [b"]
CLOUD_NAMES = clouds_with(Feature.SELF_MANAGED)
LEAVES = {
    Primitive.STRING: [*TEXTS, *ODD, *CLOUD_NAMES, "10.0.0.0/8", "us-east-1a", "Master"],
    Primitive.NUMBER: [0, 1, -1, 2**70, Decimal("0.5"), Decimal("1e400"), Decimal("Infinity")],
    Primitive.BOOL: [False, True],
}
GROUPS = {"main": {"role": "ControlPlane"}}


def anything(random, kind, *, may_be_null=False):
    if random.random() < 0.04:
        return random.choice([Unknown(), None if may_be_null else Unknown()])
    match kind:
        case Object():
            return attributes(random, kind)
        case ListOf(element):
            return [anything(random, element, may_be_null=True) for _ in range(random.randrange(3))]
        case MapOf(element):
            keys = random.sample(["a", "main", "", "a b"], random.randrange(3))
            return {key: anything(random, element, may_be_null=True) for key in keys}
    return random.choice(LEAVES[kind])


def attributes(random, kind):
    """The required ones and a few more, so that one refusal does not hide all the others."""
    free = [name for name, each in kind.attributes.items() if "optional" in each.use]
    chosen = random.sample(free, min(len(free), random.randint(1, 3)))
    chosen += [name for name, each in kind.attributes.items() if each.use == "required"]
    return {name: value_of(random, kind.attributes[name]) for name in chosen}


def value_of(random, attribute):
    if not attribute.block:
        return anything(random, attribute.type)
    if isinstance(attribute.type, ListOf):
        count = random.randint(1, attribute.most or 2)
        return [attributes(random, attribute.type.element) for _ in range(count)]
    return attributes(random, attribute.type)


@pytest.mark.parametrize(("name", "release"), RELEASES)
def test_any_configuration_is_accepted_or_explained(name, release):
    provider, random = Kops(release) if name == "kops" else Kubewright(), Random(release)
    handlers = [provider, *provider.data_sources.values(), *provider.ephemerals.values()]
    verdicts = set()
    for handler in handlers * 30 + list(provider.resources.values()) * 500:
        config = attributes(random, handler.schema)
        if "instance_groups" in handler.schema.attributes and random.random() < 0.8:
            cloud = random.choice(sorted(CLOUD_NAMES))
            config = {"name": "a", "cloud_provider": cloud, "instance_groups": GROUPS} | config
        accepted = False
        with suppress(Refused, KubewrightError):
            handler.validate(
                Call(threading.Event()), decode(handler.schema, encode(handler.schema, config))
            )
            accepted = True
        verdicts.add(accepted)
    assert verdicts == {True, False}
