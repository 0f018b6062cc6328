"""The real Terraform, with the real aws provider."""

import json
import os
import subprocess

from tests.downloads import provider_mirrors, terraform_bin


def terraform(directory, *arguments, code=0, binary="terraform", environment=()):
    settings = directory / "mirrors.tfrc"
    blocks = (f'filesystem_mirror {{ path = "{path}" }}\n' for path in provider_mirrors())
    settings.write_text(f"provider_installation {{\n{''.join(blocks)}}}\n")
    variables = {"TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1", "TF_INPUT": "0"}
    done = subprocess.run(
        [terraform_bin(binary) / binary, f"-chdir={directory}", *arguments, "-no-color"],
        env=os.environ | variables | dict(environment),
        capture_output=True,
        text=True,
    )
    assert code in (None, done.returncode), done.stdout[-6000:] + done.stderr
    return done.stdout


def against(aws):
    """The provider puts a bucket's or an account's name before the host, so moto is its proxy."""
    return {
        "AWS_ACCESS_KEY_ID": "terraform",
        "AWS_ENDPOINT_URL": "http://moto.test",
        "HTTP_PROXY": aws.url,
        "AWS_S3_USE_PATH_STYLE": "true",
    }


def validate(root, modules):
    """All in one run, as modules that take the root's provider."""
    calls = {f"m{i}": {"source": f"./{path.relative_to(root)}"} for i, path in enumerate(modules)}
    main = {"module": calls}
    for call, path in zip(calls.values(), modules, strict=True):
        if "aws.files" in (path / "kubernetes.tf").read_text():
            terraform(path, "init")
            terraform(path, "validate")
            call["providers"] = {"aws": "aws", "aws.files": "aws"}
            main["terraform"] = {"required_providers": {"aws": {"source": "hashicorp/aws"}}}
            main["provider"] = {"aws": {}}
    (root / "main.tf.json").write_text(json.dumps(main))
    terraform(root, "fmt", "-check", "-diff", "-recursive")
    for path in modules:
        (path / "providers.tf").write_text("")
    terraform(root, "init")
    found = json.loads(terraform(root, "validate", "-json", code=None))["diagnostics"]
    assert found == [], [(each["summary"], each["detail"], each.get("range")) for each in found]
