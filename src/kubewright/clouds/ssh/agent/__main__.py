"""The command `kubewright-agent` on a host of the ssh cloud, which has verbs of its own.

A cluster keeps its agent until `upgrade cluster`, so these verbs and their input may only be added
to.
"""

import os
import sys
from pkgutil import resolve_name

from kubewright.errors import KubewrightError
from kubewright.node.command import main

_AGENT = "kubewright.clouds.ssh.agent"
_VERBS = {
    "switch": f"{_AGENT}.install:switch",
    "sync": f"{_AGENT}.install:sync",
    "renew": f"{_AGENT}.install:renew",
    "start": f"{_AGENT}.daemons:start",
    "stop": f"{_AGENT}.daemons:halt",
    "reset": f"{_AGENT}.reset:reset",
}

if __name__ == "__main__":
    from kubewright.clouds.ssh.agent import host_files
    from kubewright.node.config.machine import BACKUP_CREDENTIALS

    os.environ.update(AWS_CONFIG_FILE=BACKUP_CREDENTIALS, AWS_EC2_METADATA_DISABLED="true")
    os.environ.update(AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    match sys.argv[1:]:
        case [verb] if verb in _VERBS:
            try:
                with host_files.locked():
                    resolve_name(_VERBS[verb])()
            except (KubewrightError, OSError) as error:
                sys.exit(str(error))
        case ["provisioner"]:
            from kubewright.node import provisioner

            provisioner.main(host_files.identity().name)
        case words:
            if words == ["boot"]:
                host_files.mark_booted()
            main(f"{_AGENT}.platform:SshPlatform")
