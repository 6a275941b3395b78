#!/usr/bin/env bash
# Generates a spread of cores and passes each file through Verilator's lint and Icarus.
# The later Verilator that `tools/setup.sh lint` installs runs too, if it is there.
# Usage: lint-verilog.sh IBFORGE FOLDER
set -euo pipefail
ibforge=$1 folder=$2

root=$(dirname "$0")/..
verilators=("${VERILATOR:-verilator}")
if [[ -x $root/.tools/later-verilator/bin/verilator ]]; then
    verilators+=("$root/.tools/later-verilator/bin/verilator")
else
    echo "lint: skipping the later Verilator, which needs micromamba to install" >&2
fi

# Runs every Verilator at once, or with `only=1` the first.
lint() {
    local verilator job jobs=() status=0
    for verilator in "${verilators[@]:0:${only:-2}}"; do
        # Standard output has only a report of sizes and times.
        "$verilator" --lint-only -Wall -Wno-DECLFILENAME "$@" >/dev/null &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job" || status=1
    done
    return $status
}

for verilator in "${verilators[@]}"; do
    "$verilator" --version
done

configurations=(
    "--width 64 --rdma --qps 2 --requests 2 --regions 1 --reads 2 --vls 1"
    "--width 128 --sideband 1 --transports rc,raw --no-grh --rdma --vls 4"
    "--width 256 --transports uc,rd,xrc,cnp --mac 322.27"
    "--width 512"
    "--width 512 --transports ud --no-grh --managed --vls 8 --rx-buffer 65536"
    "--width 1024 --sideband 80"
    "--width 64 --link roce --no-ipv4 --app stream --services cm,neighbours"
    "--width 512 --link roce --no-ipv6 --vlan-tags 0 --sideband 16 --app rping --qps 4096 --regions 5"
    "--width 64 --receive-only --transports ud --no-grh"
    "--width 64 --link roce --send-only --transports uc"
    "--width 128 --link opa --opa-icrc"
    "--width 512 --link opa"
    "--width 128 --transports ud --config $root/examples/headers/daq.toml --vendors tid_rdma --pass-unknown"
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
        # The wide cores take most of the time, so one Verilator reads them.
        case $options in
        *--segmented* | *"--width 64"* | *"--width 128"*) lint "$file" ;;
        *) only=1 lint "$file" ;;
        esac
    done
done

# All at once, as files made with different names must compile together.
iverilog -g2005 -t null "$folder"/*/*.v

stand_ins=$root/synth/src/board/templates/stand_ins.v
# The self-test leaves the PLL's second output open.
for board in ecpix5 u50; do
    echo "lint: the self-test on $board"
    "$ibforge" synth --board $board --width 64 --no-build -o "$folder/$board" >/dev/null
    lint -Wno-PINMISSING --top-module ib_top "$folder/$board"/*.v "$stand_ins"
done

echo "lint: an application on a board"
"$ibforge" synth --board ecpix5 --app stream --no-build -o "$folder/app" >/dev/null
lint --top-module ib_top "$folder/app"/*.v "$stand_ins"

echo "lint: the engine in a shell"
"$ibforge" generate --no-sim --shell corundum --rdma --width 64 --transports rc,ud --no-grh --no-ipv6 \
    --port "$root/examples/rdma/engine.toml" -o "$folder/shell" >/dev/null 2>&1
lint --top-module ib_nic "$folder/shell"/ib_{nic,rdma,rping,rdma_setup}.v
