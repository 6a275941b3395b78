#!/usr/bin/env bash
# Builds a Linux guest with Soft-RoCE from Debian's packages, which are unpacked and not installed.
#
#   build-guest.sh FOLDER
#
# FOLDER gets vmlinuz, initramfs, versions, sdk/ to compile programs for the guest, and qemu/ if the
# host has none. KERNEL names another kernel package; the cloud flavours have no rdma_rxe.
set -euo pipefail
source "$(dirname "$0")/debs.sh"

sdk=$work/sdk root=$work/root lib=usr/lib/x86_64-linux-gnu

# rxe asks the crypto API for "crc32" at run time, so no list of dependencies names it.
modules=(virtio_pci virtio_net crc32_generic ib_uverbs rdma_rxe rdma_ucm 8021q)

# libraries FILE...: copies into the guest the shared libraries that the files need.
libraries() {
    LD_LIBRARY_PATH=$sdk/$lib ldd "$@" | awk '$2 == "=>" {print $1, $3}' | sort -u | while read -r name path; do
        [[ $path != not ]] || fail "there is no $name"
        cp -L "$path" "$root/$lib/$name"
    done
}

# module NAME: copies a module and what it needs, and prints them in the order of loading.
module() {
    local name=${1//-/_} file needed
    if ! file=$(grep -m1 -E "/${name//_/[-_]}\.ko(\.xz)?$" "$work/modules"); then
        # It is built in, or this kernel does without it.
        [[ $name != rdma_rxe ]] || fail "$kernel has no Soft-RoCE"
        return
    fi
    [[ -e $root/modules/$name.ko ]] || xz -dcf "$file" >"$root/modules/$name.ko"
    for needed in $(tr '\0' '\n' <"$root/modules/$name.ko" | sed -n 's/^depends=//p' | tr , ' '); do
        module "$needed"
    done
    echo "$name"
}

# 6.12 has Atomic Write, which Debian 12's usual 6.1 lacks.
kernel=${KERNEL:-linux-image-6.12-amd64}
[[ -n ${KERNEL:-} ]] || apt-cache show "$kernel" &>/dev/null || kernel=linux-image-amd64
kernel=$(apt-cache depends "$kernel" | awk -v k="$kernel" '$1 == "Depends:" && $2 ~ /^linux-image-/ {k = $2} END {print k}')
extract "$work/kernel" "$kernel" &
extracting=$!
unpack "$sdk" busybox-static iproute2 ibverbs-providers libibverbs1 libibverbs-dev librdmacm1 librdmacm-dev rdmacm-utils perftest
# Installing QEMU can remove other packages, such as a qemu-utils from backports.
if ! command -v qemu-system-x86_64 >/dev/null; then
    unpack "$work/qemu" qemu-system-x86 qemu-system-common qemu-system-data seabios
fi
wait $extracting

mkdir -p "$root"/{dev,proc,sys,tmp,modules,lib64,usr/bin,$lib/libibverbs,etc/libibverbs.d}
for name in bin lib; do ln -s usr/$name "$root/$name"; done
cp -L /lib64/ld-linux-x86-64.so.2 "$root/lib64/"
cp -L "$sdk"/usr/bin/{ip,rdma,rping,rdma_server,udaddy,ib_write_bw,ib_read_bw} "$root/usr/bin/"
cp -L "$sdk/$lib"/libibverbs/librxe-rdmav*.so "$root/$lib/libibverbs/"
# glibc loads this one by itself, when a thread exits.
cp -L "/$lib/libgcc_s.so.1" "$root/$lib/"
echo "driver rxe" >"$root/etc/libibverbs.d/rxe.driver"
libraries "$root"/usr/bin/* "$root/$lib"/libibverbs/*
cp "$sdk/usr/bin/busybox" "$root/usr/bin/"
ln -s busybox "$root/usr/bin/sh"
find "$work/kernel" -name '*.ko*' >"$work/modules"
for name in "${modules[@]}"; do module "$name"; done | awk '!seen[$0]++' >"$root/modules/order"

cp "$work"/kernel/boot/vmlinuz-* "$work/vmlinuz"
# Not compressed: unpacking under emulation costs more than the bytes do.
(cd "$root" && find . | "$sdk/usr/bin/busybox" cpio -o -H newc -R 0:0) >"$work/initramfs" 2>/dev/null
sort -o "$work/versions" "$work/versions"
# The initramfs marks a finished guest, so it goes first and comes last.
rm -rf "$out"/{initramfs,qemu,sdk}
for name in qemu sdk vmlinuz versions initramfs; do
    [[ ! -e $work/$name ]] || mv "$work/$name" "$out/"
done
echo "built a guest with $kernel in $SECONDS s"
