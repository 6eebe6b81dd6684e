# shellcheck shell=sh disable=SC2154
# Creates the user. Then starts the service if $is_new, and else restarts one that runs.
PATH=$PATH:/usr/sbin:/sbin
getent group smolder >/dev/null || groupadd --system smolder
getent passwd smolder >/dev/null || useradd --system --gid smolder --comment 'smolder profiler' \
    --home-dir /var/lib/smolder --no-create-home --shell /sbin/nologin smolder

if [ -d /run/systemd/system ]; then
    # Such a systemd knows neither StateDirectory nor @system-service, and would refuse most calls.
    if [ "$(systemctl --version | sed -n '1s/^systemd \([0-9]*\).*/\1/p')" -lt 239 ]; then
        install -d -o smolder -g smolder -m 750 /var/lib/smolder
        mkdir -p /etc/systemd/system/smolder.service.d
        printf '[Service]\nSystemCallFilter=\n' >/etc/systemd/system/smolder.service.d/00-old.conf
    fi
    systemctl daemon-reload
    if $is_new; then
        systemctl --quiet enable smolder
        systemctl start smolder
    else
        systemctl try-restart smolder
    fi
fi
