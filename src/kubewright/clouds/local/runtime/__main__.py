"""The command `kubewright-agent` on a local machine, which has two verbs of its own."""

import sys

from kubewright.node.command import main

if __name__ == "__main__":
    if sys.argv[1:] == ["provisioner"]:
        from kubewright.node import provisioner

        provisioner.main()
    elif sys.argv[1:] == ["service-controller"]:
        from kubewright.clouds.local.runtime import service_controller

        service_controller.main()
    else:
        main()
