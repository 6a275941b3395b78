#!/usr/bin/env bash
# Installs the command as a user would, from a path and from git, and simulates with each copy.
# It runs outside the checkout, where cargo does not see .cargo/config.toml. The git install takes the last commit.
# Usage: check-install.sh [CAPTURE]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)

capture=${1:-$checkout/../shared/captures/infiniband.pcap}
if [[ -n ${1:-} || -f $capture ]]; then
    traffic=("$(realpath -e "$capture")")
else
    echo "no capture given or found: simulating the built-in traffic"
    traffic=()
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# check NAME SOURCE...
check() {
    cargo install --locked --debug --target-dir "$checkout/target/install" --root "$work/$1" "${@:2}"
    "$work/$1/bin/ibforge" sim --width 64 "${traffic[@]}"
}

check path --path "$checkout"
check git --git "file://$checkout" ibforge
echo "both installs work"
