"""The command `kubewright-agent` on an EC2 instance."""

import os

from kubewright.node.command import main

if __name__ == "__main__":
    # By default botocore asks the metadata service once, for one second.
    os.environ.update(AWS_METADATA_SERVICE_NUM_ATTEMPTS="5", AWS_METADATA_SERVICE_TIMEOUT="5")
    main("kubewright.clouds.aws.agent.platform:Ec2Platform")
