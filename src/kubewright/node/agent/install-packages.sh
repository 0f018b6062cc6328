#!/bin/bash
# Installs the named packages with the image's package manager.
set -euo pipefail
# The agent sets it for its own OpenSSL, and the image's must keep its configuration.
unset OPENSSL_CONF
if command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update
    apt-get install --yes -oDPkg::Lock::Timeout=300 -- "$@"
elif command -v dnf >/dev/null; then
    dnf install --assumeyes -- "$@"
else
    echo "the image has neither apt-get nor dnf to install $*" >&2
    exit 1
fi
