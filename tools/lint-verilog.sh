#!/usr/bin/env bash
# Generates a spread of cores and passes each file through Verilator's lint and Icarus.
# Usage: lint-verilog.sh IBFORGE FOLDER
set -euo pipefail
ibforge=$1 folder=$2

configurations=(
    "--width 64"
    "--width 128 --sideband 1 --transports rc,raw --no-grh"
    "--width 256 --transports uc,rd,xrc,cnp"
    "--width 512"
    "--width 512 --transports ud --no-grh"
    "--width 1024 --sideband 80"
    "--width 64 --link roce"
    "--width 512 --link roce --no-ipv6 --vlan-tags 0 --sideband 16"
    "--width 128 --link opa --opa-icrc"
    "--width 512 --link opa"
    "--width 512 --segmented --sideband 4"
    "--width 512 --segmented --link roce --transports ud --vlan-tags 1"
)

rm -rf "$folder"
for index in "${!configurations[@]}"; do
    options=${configurations[index]}
    echo "lint: $options"
    # shellcheck disable=SC2086
    "$ibforge" generate --no-sim -o "$folder/$index" --name "core$index" $options >/dev/null
    for file in "$folder/$index"/*.v; do
        "${VERILATOR:-verilator}" --lint-only -Wall -Wno-DECLFILENAME "$file"
    done
done

# All at once, as files made with different names must compile together.
iverilog -g2005 -t null "$folder"/*/*.v

echo "lint: the self-test"
"$ibforge" synth --board ecpix5 --no-build -o "$folder/board" >/dev/null
"${VERILATOR:-verilator}" --lint-only -Wall -Wno-DECLFILENAME --top-module ib_top \
    "$folder"/board/*.v "$(dirname "$0")/../synth/tests/flows/primitives.v"
