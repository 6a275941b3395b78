#!/usr/bin/env bash
# Measures `decode` and `flows` against tshark, and the peak memory of `decode` and `sim` on a large capture.
# Usage: [MEGABYTES=2000] measure-decode.sh [speed] [flows] [decode] [sim]   (default: all)
# Needs tshark and GNU time.
set -euo pipefail
cd "$(dirname "$0")/.."
steps=" ${*:-speed flows decode sim} "
if [[ -z ${IBFORGE:-} ]]; then
    cargo build --quiet --release
    IBFORGE=${CARGO_TARGET_DIR:-target}/release/ibforge
fi
megabytes=${MEGABYTES:-2000}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

zeros() { head -c $((2 * $1)) /dev/zero | tr '\0' 0; }

# capture FILE COPIES: COPIES times the 1,000 packets whose records, repeated, are on standard input.
capture() {
    awk '{ line[NR] = $0 } END { for (n = 0; n < 1000; n++) print line[n % NR + 1] }' |
        "$IBFORGE" build - -o "$work/unit.pcap"
    {
        head -c 24 "$work/unit.pcap"
        for ((copy = 0; copy < $2; copy++)); do tail -c +25 "$work/unit.pcap"; done
    } >"$1"
}

# measure NAME COMMAND...
measure() {
    local name=$1
    shift
    /usr/bin/time -o "$work/time" -f '%e %U %S %M' "$@" | wc -l >"$work/lines"
    awk -v name="$name" -v lines="$(cat "$work/lines")" '{
        printf "%-18s %8d lines %7.2f s %7.2f s of CPU %7.1f MB\n", name, lines, $1, $2 + $3, $4 / 1000
    }' "$work/time"
}

if [[ $steps == *" speed "* ]]; then
    capture "$work/small.pcap" 200 <<END
{"bth":{"opcode":"rc_send_only","dest_qp":7},"payload":"$(zeros 88)"}
{"bth":{"opcode":"rc_acknowledge","dest_qp":7}}
{"bth":{"opcode":"ud_send_only","dest_qp":7},"payload":"$(zeros 256)"}
{"grh":{},"bth":{"opcode":"ud_send_only","dest_qp":7},"payload":"$(zeros 100)"}
END
    fields=()
    for field in lrh.{vl,lver,sl,lnh,dlid,pktlen,slid} \
        grh.{ipver,tclass,flowlabel,paylen,nxthdr,hoplmt,sgid,dgid} \
        bth.{opcode,se,m,padcnt,tver,p_key,destqp,a,psn} deth.{q_key,srcqp} aeth.{syndrome,msn}; do
        fields+=(-e "infiniband.$field")
    done
    measure "tshark -T fields" tshark -n -r "$work/small.pcap" -T fields "${fields[@]}"
    measure "decode --json" "$IBFORGE" decode --json "$work/small.pcap"
    measure "decode" "$IBFORGE" decode "$work/small.pcap"
fi

if [[ $steps == *" flows "* ]]; then
    # 100 RoCE connections take turns to send a Write of three packets, and to acknowledge it.
    awk -v payload="$(zeros 256)" 'BEGIN {
        split("rc_write_first rc_write_middle rc_write_last", opcode)
        there = "{\"ipv4\":{\"src\":\"10.0.0.1\",\"dst\":\"10.0.0.2\"},"
        back = "{\"ipv4\":{\"src\":\"10.0.0.2\",\"dst\":\"10.0.0.1\"},"
        bth = "\"bth\":{\"opcode\":\"%s\",\"dest_qp\":%d,\"psn\":%d},"
        for (round = 0; round < 500; round++) for (qp = 2; qp < 102; qp++) {
            psn = 10000 * qp + 3 * round
            for (n = 1; n <= 3; n++) printf there bth "%s\"payload\":\"%s\"}\n", \
                opcode[n], qp, psn + n - 1, n == 1 ? "\"reth\":{\"dma_len\":768}," : "", payload
            printf back bth "\"aeth\":{\"syndrome\":31,\"msn\":%d}}\n", "rc_acknowledge", qp, psn + 2, round + 1
        }
    }' | "$IBFORGE" build - -o "$work/flows.pcap"
    fields=(-e frame.time_epoch -e ip.src -e ip.dst)
    for field in bth.{opcode,destqp,a,psn} reth.dmalen aeth.{syndrome,msn}; do
        fields+=(-e "infiniband.$field")
    done
    measure "tshark -T fields" tshark -n -r "$work/flows.pcap" -T fields "${fields[@]}"
    measure "flows --check" "$IBFORGE" flows --check --all "$work/flows.pcap"
fi

if [[ $steps == *" decode "* || $steps == *" sim "* ]]; then
    echo "{\"bth\":{\"opcode\":\"rc_write_middle\"},\"payload\":\"$(zeros 4096)\"}" |
        capture "$work/large.pcap" $((megabytes * 241 / 1000))
fi
if [[ $steps == *" decode "* ]]; then
    measure "decode, $megabytes MB" "$IBFORGE" decode --json "$work/large.pcap"
fi
if [[ $steps == *" sim "* ]]; then
    # The first run compiles the models, so that the compiler's memory is not counted.
    "$IBFORGE" sim "$work/unit.pcap" >/dev/null
    measure "sim, $megabytes MB" "$IBFORGE" sim --json "$work/large.pcap"
fi
