#!/bin/bash
# Installs the agent's own Python and libraries, and the command that runs it, and then starts it.
# User data passes the agent's boot settings, and assets.fileRepository or an empty string.
set -euo pipefail
boot=$1 mirror=$2
agent=$(dirname "$0")
home=$(dirname "$agent")
runtime=$home/runtime

log() { echo "kubewright: $1" | tee /dev/console || true; }

# Nobody is there to start it again. A failure that lasts is reported as the agent reports its own.
retry_forever() {
    local output tries=0
    until output=$("${@:2}" 2>&1); do
        if ((++tries == 6)); then log "FAILED agent"; fi
        if ((tries == 1 || tries == 6)); then log "waits to $1: ${output##*$'\n'}"; fi
        sleep $((tries < 6 ? 2 * tries : 60))
    done
}

unpack() {
    local sha256=$1 offset=$2 length=$3 url=$4 file=$home/package found
    [[ -z $mirror ]] || url=${mirror%/}/${url#*://*/}
    found=$(curl -fsSL --connect-timeout 30 --speed-time 60 -o "$file" --url "$url" 2>&1) ||
        { echo "$url: $found"; return 1; }
    found=$(sha256sum <"$file" | cut -c-64)
    [[ $found == "$sha256" ]] || { echo "$url has the SHA-256 $found, not $sha256"; return 1; }
    dd if="$file" iflag=skip_bytes,count_bytes skip="$offset" count="$length" bs=1M status=none |
        zstd -dc | tar -x --no-same-owner -C "$runtime" || return
    rm "$file"
}

mkdir -p "$runtime" "$home/bin" /etc/kubewright
echo "$boot" >/etc/kubewright/boot.json
command -v zstd >/dev/null || retry_forever "install zstd" bash "$agent/install-packages.sh" zstd
while read -r machine package; do
    if [[ $machine == "$(uname -m)" ]]; then
        # shellcheck disable=SC2086
        retry_forever "fetch its Python" unpack $package </dev/null
    fi
done <"$agent/runtime.lock"

# Not through PYTHONPATH, which would reach dnf. Packages of pure Python unpack into site-packages.
for directory in "$runtime"/lib/python3.*/site-packages; do
    printf '%s\n' "$agent" "$runtime/site-packages" >"$directory/kubewright.pth"
done
for ca_bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
    [[ ! -e $ca_bundle ]] || break
done
# The paths that are built into this OpenSSL are those of the machine that compiled it.
cat >"$home/bin/kubewright-agent" <<END
#!/bin/sh
export SSL_CERT_FILE=$ca_bundle SSL_CERT_DIR=/etc/ssl/certs
export OPENSSL_CONF=/dev/null CRYPTOGRAPHY_OPENSSL_NO_LEGACY=1
exec $runtime/bin/python3 -I -X utf8 -m $(cat "$agent/main-module") "\$@"
END
chmod +x "$home/bin/kubewright-agent"
# User data runs once, so all this must survive a power cut.
sync --file-system "$home" /etc/kubewright
retry_forever "start under systemd" "$home/bin/kubewright-agent" install
