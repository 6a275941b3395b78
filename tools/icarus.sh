#!/usr/bin/env bash
# Exports the conformance suite and runs it in Icarus, where registers start as X.
# Usage: icarus.sh IBFORGE DIR [options of `ibforge conform`]
set -euo pipefail
ibforge=$1 dir=$2
shift 2

rm -rf "$dir/rx" "$dir/tx"
"$ibforge" conform --export "$dir" --name ib "$@"
cd "$dir"

# One line of arguments for each run. Each has a new process, and so new X.
runs() {
    for core in rx tx; do
        [[ -d $core ]] || continue
        iverilog -g2005 -o "$core.vvp" "ib_${core}_bench.v" "ib_$core.v"
        for file in "$core"/*.packets.hex; do
            echo "$core.vvp +test=$(basename "$file" .packets.hex)"
        done
        [[ -f $core/random.packets.hex ]] || continue
        # What is still X depends on the first packets.
        for first in $(seq 1 4 200); do echo "$core.vvp +test=random +from=$first +to=$((first + 3))"; done
        echo "$core.vvp +test=random +x_inputs"
    done
}

runs >runs.txt
# shellcheck disable=SC2016
xargs -L 1 -P "${JOBS:-$(nproc)}" sh -c 'echo "$*: $(vvp -n "$@" | grep -E -m 1 "^(PASS|FAIL)")"' - <runs.txt |
    tee results.txt | grep --line-buffered -v '+from=.*: PASS'
awk '/: PASS/ { passed++; packets += $(NF - 3); cycles += $(NF - 1) }
    END { print passed + 0 " of " NR " runs passed, with " packets + 0 " packets in " cycles + 0 " cycles"; exit passed != NR }' results.txt
