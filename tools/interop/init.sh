#!/bin/sh
# The guest's first process. It sets up Soft-RoCE at 192.0.2.1, and runs /job/command on the second serial port.
export PATH=/usr/bin:/job/bin HOME=/tmp
/usr/bin/busybox --install -s /usr/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
exec </dev/ttyS1 >/dev/ttyS1 2>&1
stty raw -echo
ulimit -l unlimited

# Busybox's shell prefers its own `ip` to the one on the PATH.
set_up() {
    for name in $(cat /modules/order); do
        insmod "/modules/$name.ko" || return
    done
    echo 1 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6 &&
        /usr/bin/ip link set eth0 mtu 4200 up &&
        /usr/bin/ip address add 192.0.2.1/24 dev eth0 &&
        rdma link add rxe0 type rxe netdev eth0 || return
    # The GID table is filled in the background.
    for _ in $(seq 300); do
        grep -qs '^0000:0000:0000:0000:0000:ffff' /sys/class/infiniband/rxe0/ports/1/gids/1 && return
        sleep 0.1
    done
    return 1
}

# IPv6 comes last, so that the IPv4 address keeps its place in the GID table.
add_ipv6() {
    echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad &&
        echo 0 >/proc/sys/net/ipv6/conf/eth0/router_solicitations &&
        echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6 &&
        /usr/bin/ip address add 2001:db8::1/64 dev eth0 nodad
}

if set_up && add_ipv6; then
    echo "@@guest ready"
    cd /tmp && sh /job/command
    echo "@@guest exit $?"
else
    echo "@@guest exit 125"
fi
sleep 5
poweroff -f
