"""All of kOps' fixtures: as they are written, or else after `convert`."""

from pathlib import Path

import pytest

from tests.clouds.aws.conftest import aws, kw, moto_server  # noqa: F401
from tests.clouds.aws.kops_fixtures import (
    FILES,
    assert_applies_settles_and_deletes,
    generate,
    generated_with_kops_labels,
    take,
)
from tests.clouds.aws.terraform import validate
from tests.spec.samples import needs_shared

pytestmark = [pytest.mark.binaries, needs_shared]
_CONVERTED = """complex containerd-custom minimal-etcd privateciliumadvanced privatekopeio
    public-jwks-apiserver"""
CONVERTED = sorted(_CONVERTED.split())
ACCEPTED = sorted(FILES.keys() - CONVERTED)


def test_the_count():
    assert (len(FILES), len(ACCEPTED)) == (63, 57)


@pytest.mark.parametrize("name", ACCEPTED)
def test_as_written(aws, kw, name):  # noqa: F811
    cluster = take(aws, name)
    assert "Nothing had to change." in kw.run("convert -f c.yaml").err
    assert_applies_settles_and_deletes(aws, kw, cluster)


@pytest.mark.parametrize("name", CONVERTED)
def test_after_convert(aws, kw, name):  # noqa: F811
    cluster = take(aws, name)
    assert "`kubewright convert -f FILE`" in kw.refuses("apply -f c.yaml --yes")
    Path("c.yaml").write_text(kw("convert -f c.yaml"))
    assert_applies_settles_and_deletes(aws, kw, cluster)


@pytest.mark.timeout(1200)
def test_their_terraform_is_valid_and_has_kops_labels(aws, kw, tmp_path):  # noqa: F811
    modules = []
    for name in FILES:
        aws.reset()
        take(aws, name)
        if name in ACCEPTED:
            modules.append(generated_with_kops_labels(aws, kw, name))
        else:
            Path("c.yaml").write_text(kw("convert -f c.yaml"))
            modules.append(generate(aws, kw, name))
    validate(tmp_path, modules)
