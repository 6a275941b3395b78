#!/usr/bin/env bash
# Unpacks OpenSM and infiniband-diags. Installed, OpenSM would start to manage any real fabric of this host.
#
#   unpack-opensm.sh FOLDER
#
# FOLDER/run PROGRAM then runs one of them on the subnet that IBSIM_SOCKNAME names, as ibsim-run does.
set -euo pipefail
source "$(dirname "$0")/debs.sh"

unpack "$work/root" opensm infiniband-diags libumad2sim0
cat >"$work/run" <<'END'
#!/bin/sh
root=$(dirname "$(readlink -f "$0")")/root
export LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu
program=$root/usr/sbin/$1
shift
LD_PRELOAD=libumad2sim.so LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$LD_LIBRARY_PATH/umad2sim exec "$program" "$@"
END
chmod +x "$work/run"
rm -rf "$out/root"
mv "$work"/{root,versions,run} "$out"
