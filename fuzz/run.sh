#!/usr/bin/env bash
# Seeds and runs each fuzz target for SECONDS (default 60). Needs cargo-fuzz and xxd.
set -euo pipefail
seconds=${1:-60}
cd "$(dirname "$0")/.."
cargo build --quiet
ibforge=${CARGO_TARGET_DIR:-target}/debug/ibforge
corpus=fuzz/corpus
mkdir -p $corpus/{capture,command,description,dut_description,explain,fabric,file_list,flows,frame,hexdump,port,record,services,text}

n=0
while read -r record; do
    n=$((n + 1))
    echo "$record" >$corpus/record/seed$n
    for kind in pcap pcapng erf pcap.gz; do
        "$ibforge" build $corpus/record/seed$n -o $corpus/capture/seed$n.$kind
    done
    # The packet follows an ERF header of 16 bytes (18 for Ethernet, 32 for Omni-Path).
    for start in 0:17 1:33 2:33 3:19 4:17; do
        { printf '%b' "\\x0${start%:*}\\x00"; tail -c "+${start#*:}" $corpus/capture/seed$n.erf; } \
            >"$corpus/frame/seed$n-${start%:*}"
    done
done <fuzz/seeds.jsonl
tail -c +17 $corpus/capture/seed2.erf | xxd >$corpus/capture/seed.xxd
tail -c +17 $corpus/capture/seed2.erf | xxd -p >$corpus/capture/seed.hex
tail -c +17 $corpus/capture/seed2.erf | od -A x -t x1 >$corpus/capture/seed.od
csplit --quiet --elide-empty-files --suppress-matched --prefix $corpus/capture/dump \
    capture/tests/capture/dumps.txt '/^\$ /' '{*}'
cp tests/data/*.txt $corpus/capture
cp $corpus/frame/seed* $corpus/hexdump
cp $corpus/frame/seed* $corpus/explain
for name in erspan vxlan ipv4_options; do
    # The first frame follows 40 bytes of pcap headers.
    { printf '\x03\x00'; tail -c +41 tests/data/$name.pcap; } >$corpus/explain/$name
done
for capture in tests/data/soft-roce/*.pcap.gz; do
    { printf '\x00'; "$ibforge" decode --json --range 1-60 "$capture" | "$ibforge" build - -o -; } \
        >"$corpus/flows/$(basename "$capture" .pcap.gz)"
done
# A subnet agent's answer with its node description.
mad=01010181$(printf '%024d' 0)0010$(printf '%092d' 0)$(printf '<script>\x1b[2J' | xxd -p)$(printf '%0360d' 0)
{ printf '\x00\x00'; xxd -r -p <<<"$mad"; } >$corpus/explain/description
record='{"lrh":{"vl":15},"bth":{"opcode":"ud_send_only","dest_qp":0},"payload":"'$mad'"}'
{ printf '\x00'; "$ibforge" build - -o - <<<"$record"; } >$corpus/flows/description
cp examples/foreign/*.toml $corpus/dut_description
printf '%s\n' '# a list' 'a.v "b c.v" // two' "/* W */ -GW=8'h40 W=1.5 S='\"s\"'" >$corpus/file_list/seed
cp examples/{port,rdma}/*.toml $corpus/port
cp examples/headers/*.toml $corpus/description
printf 'vendors = ["dc", "psm"]\n[[opcode]]\ncode = 0xf1\nname = "own"\nheaders = ["kdeth", "reth"]\n' \
    >$corpus/description/opcode
# A call over each IP version, with all its frames coming back; a Write; a disconnect; an echo request.
back=050000050000050000050000050000
xxd -r -p <<<"000000${back}020000${back}010000$back" >$corpus/services/ipv4
xxd -r -p <<<"800000${back}020000${back}010000$back" >$corpus/services/ipv6
xxd -r -p <<<"04002a 020000000001 020000000002 0800 4500001c000000004001f6ddc0000202c0000201 0800f7ff00000000" \
    >$corpus/services/ping
split --lines 1 fuzz/commands.jsonl $corpus/command/seed
iconv -t UTF-16 examples/port/roce.toml >$corpus/text/seed

# The crates have no unsafe code, and without a sanitizer stable Rust will do.
for target in capture command description dut_description explain fabric file_list flows frame hexdump port record services text; do
    cargo fuzz run --sanitizer none --debug-assertions $target -- \
        -max_total_time="$seconds" -timeout=10 -print_final_stats=1
done
