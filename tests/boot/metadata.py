"""Plays EC2's instance metadata service."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.fakes.aws import ACCOUNT


def metadata(host, aws, region, roles):
    """Answers each instance by its address. `roles` learns whose each access key is."""

    def documents(instance):
        role = instance.iam_instance_profile.roles[0]
        session = aws.client("sts").assume_role(RoleArn=role.arn, RoleSessionName=instance.id)
        keys = session["Credentials"]
        roles[keys["AccessKeyId"]] = role.name
        keys |= {"Token": keys.pop("SessionToken"), "Code": "Success"}
        keys["Expiration"] = f"{keys['Expiration']:%Y-%m-%dT%H:%M:%SZ}"
        identity = {"instanceId": instance.id, "region": region}
        identity["privateIp"] = instance.private_ip_address
        identity |= {"availabilityZone": instance.availability_zone, "accountId": ACCOUNT}
        return {
            "meta-data/ipv6": "".join(instance.nics[0].ipv6_addresses),
            "meta-data/": "instance-id\nlocal-hostname",
            "meta-data/instance-id": instance.id,
            "meta-data/local-hostname": instance.id,
            "meta-data/iam/security-credentials/": role.name,
            f"meta-data/iam/security-credentials/{role.name}": json.dumps(keys),
            "dynamic/instance-identity/document": json.dumps(identity),
            "user-data": base64.b64decode(str(instance.user_data)),
        }

    known = {}

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.answer(200, "token")

        def do_GET(self):
            if (address := self.client_address[0]) not in known:
                with aws.mutex:
                    (instance,) = (
                        e
                        for e in aws.ec2(region).all_running_instances()
                        if e.private_ip == address
                    )
                known[address] = documents(instance)
            version, _, path = self.path[1:].partition("/")
            # cloud-init asks for a token only on what it takes for real hardware of AWS.
            if version == "latest" and self.headers["X-aws-ec2-metadata-token"] != "token":
                self.answer(401, "")
            else:
                self.answer(200 if path in known[address] else 404, known[address].get(path, ""))

        def answer(self, status, content):
            body = content.encode() if isinstance(content, str) else content
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer((host, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{host}:{server.server_port}"
