"""An instance's user data, run on an image that has no Python, no apt and no zstd."""

import base64
import email
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote, urlsplit

import platformdirs
import pytest
import rattler
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import kubewright
from kubewright.clouds.aws.cloud import BUNDLE
from kubewright.node.host import bundle
from tests.boot.image import agent_packages, zstd
from tests.clouds.aws.account import APPLY, NAME, named, write
from tests.fakes.aws import BUCKET, REGION

pytestmark = pytest.mark.binaries

KEYS = {"AccessKeyId": "ASIAKEY", "SecretAccessKey": "a/b+c" * 8, "Token": "t/+" * 300 + "=="}
IN_IMAGE = "bash chmod curl cut date dd dirname ln mkdir od rm sha256sum sync tar tee tr uname cat"
# The real one also takes `--` before the packages' names.
DNF = '#!/bin/sh\n[ "$*" = "install --assumeyes -- zstd" ] && ln -s {zstd} {directory}/zstd\n'
# The script would retry for ever, so this ends it at its seventh pause.
SLEEP = """#!/bin/bash
echo "$1" >>/opt/pauses && mapfile pauses </opt/pauses
((${#pauses[@]} < 7)) || kill $PPID
"""


class Services(BaseHTTPRequestHandler):
    """The metadata service, S3 and a mirror. S3 checks the signature with botocore's signer."""

    def do_PUT(self):
        self.answer(200, b"token")

    def do_GET(self):
        if self.path.startswith("/latest/"):
            self.answer(
                200, b"r" if self.path.endswith("/") else json.dumps(KEYS, indent=2).encode()
            )
        elif self.path.startswith("/mirror/"):
            content = self.server.mirrored.get(self.path.removeprefix("/mirror"))
            self.answer(200 if content else 404, content or b"")
        elif self.is_signed():
            key = unquote(self.path).removeprefix(f"/{BUCKET}/")
            self.answer(200, self.server.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read())
        else:
            self.answer(403, b"")

    def is_signed(self):
        headers = {k: v for k, v in self.headers.items() if k.lower().startswith("x-amz-")}
        request = AWSRequest("GET", f"http://{self.headers['Host']}{self.path}", headers)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = S3SigV4Auth(Credentials(*KEYS.values()), "s3", REGION)
        text = signer.string_to_sign(request, signer.canonical_request(request))
        signer._inject_signature_to_request(request, signer.signature(text, request))
        has_token = headers["x-amz-security-token"] == KEYS["Token"]
        return has_token and self.headers["Authorization"] == request.headers["Authorization"]

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def services(aws):
    with ThreadingHTTPServer(("127.0.0.1", 0), Services) as server:
        server.url, server.s3 = f"http://127.0.0.1:{server.server_port}", aws.client("s3")
        packages = agent_packages().items()
        server.mirrored = {urlsplit(url).path: file.read_bytes() for url, file in packages}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def user_data(aws):
    instance = named(aws, "Instances", f"nodes.{NAME}")["InstanceId"]
    found = aws.client("ec2").describe_instance_attribute(InstanceId=instance, Attribute="userData")
    message = email.message_from_bytes(base64.b64decode(found["UserData"]["Value"]))
    return message.get_payload()[-1].get_payload(decode=True)


@pytest.fixture
def boot(aws, kw, services, tmp_path, monkeypatch):
    """Runs the user data, and then another command, with an /opt and an /etc of their own."""
    monkeypatch.setenv("KUBEWRIGHT_STATE", f"s3://{BUCKET}/a+b=c,@!(d)")
    write({"assets": {"fileRepository": f"{services.url}/mirror/"}})
    kw(APPLY)
    Path("user-data").write_bytes(user_data(aws))
    (directory := tmp_path / "bin").mkdir()
    for name in IN_IMAGE.split():
        (directory / name).symlink_to(shutil.which(name))
    scripts = {"systemctl": "#!/bin/sh\n", "sleep": SLEEP}
    for name, text in (scripts | {"dnf": DNF.format(zstd=zstd(), directory=directory)}).items():
        (directory / name).write_text(text)
        (directory / name).chmod(0o755)

    def run(*then):
        script = "mount -t tmpfs none /opt && mount -t tmpfs none /etc"
        script += " && mkdir -p /etc/systemd/system"
        script += " && { [ ! -e /dev/console ] || mount --bind /dev/null /dev/console; }"
        script += f' && export PATH={directory} && bash user-data && exec "$@"'
        names = ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT")
        return subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *then],
            env={"PATH": os.environ["PATH"], **dict.fromkeys(names, services.url)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run


def test_the_agent_runs_on_the_python_and_the_libraries_that_the_release_fixes(boot):
    with tarfile.open(fileobj=BytesIO(BUNDLE.content)) as archive:
        modules = [n[:-3].replace("/", ".") for n in archive.getnames() if n.endswith(".py")]
    script = f"""
import datetime, importlib, platform, sys
for name in {modules}:
    importlib.import_module(name.removesuffix(".__init__"))
import botocore.session
from kubewright.pki.keyring import Keyring
Keyring.generate(datetime.datetime.now(datetime.UTC))
for service in ("ec2", "elbv2", "iam", "route53", "s3", "sts"):
    botocore.session.Session().get_service_model(service)
files = (getattr(module, "__file__", None) for module in sys.modules.values())
print(platform.python_version(), *(f for f in files if f and not f.startswith("/opt/kubewright/")))
"""
    done = boot("/opt/kubewright/runtime/bin/python3", "-I", "-c", script)
    assert done.returncode == 0, done.stdout
    assert any(f"/python-{done.stdout.strip()}-" in each.url for each in bundle.runtime_packages())


@pytest.mark.parametrize(("content", "words"), [(b"other", "has the SHA-256"), (None, "404")])
def test_a_package_that_is_wrong_or_missing_is_named_on_the_console(boot, services, content, words):
    services.mirrored[path := next(iter(services.mirrored))] = content
    first, failed, reason = boot("true").stdout.splitlines()[:3]
    assert (failed, reason) == ("kubewright: FAILED agent", first)
    assert reason.startswith(f"kubewright: waits to fetch its Python: {services.url}/mirror{path}")
    assert words in reason


def test_the_archive_takes_nothing_from_the_virtualenv(tmp_path):
    """With no botocore, six or PyYAML to take."""
    for module in (kubewright, platformdirs, rattler):
        package = Path(module.__file__).parent
        shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("*.pyc"))
    script = (
        "from kubewright.node.host.bundle import AgentBundle\n"
        f"print(AgentBundle({BUNDLE.main_module!r}, {BUNDLE.modules!r}).digest)"
    )
    found = subprocess.check_output([sys.executable, "-S", "-c", script], cwd=tmp_path, text=True)
    assert found.strip() == BUNDLE.digest


def test_both_architectures_get_the_same_libraries():
    names = {"x86_64": set(), "aarch64": set()}
    for each in bundle.runtime_packages():
        names[each.machine].add(each.url.rpartition("/")[2].rsplit("-", 2)[0])
    assert names["x86_64"] == names["aarch64"] >= {"python", "botocore", "cryptography"}
