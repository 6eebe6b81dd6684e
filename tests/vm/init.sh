#!/bin/busybox sh
# shellcheck shell=sh
# A guest's first process. It unpacks the test's files into /test, and serves
# a shell on the serial port $PORT. With $SYSTEMD set, it then becomes systemd.
export PATH=/test:/usr/sbin:/usr/bin:/sbin:/bin:/busybox HOME=/root

busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
busybox mount -t devtmpfs devtmpfs /dev
busybox mkdir /busybox /test
busybox --install -s /busybox
busybox ip link set lo up
busybox tar -xf /files.tar -C /test

serve() {
    stty raw -echo
    echo ready
    while read -r command; do
        echo "$command" | base64 -d >/test/command
        busybox sh -e /test/command </dev/null >/test/output 2>&1
        echo "$? $(gzip -1 </test/output | base64 -w0)"
        rm /test/output
    done
}

serve 0<>"/dev/$PORT" >&0 &
[ -z "$SYSTEMD" ] || exec /lib/systemd/systemd
while :; do
    sleep 1000 &
    wait
done
