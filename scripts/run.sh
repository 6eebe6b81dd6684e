#!/bin/bash
# Usage: run.sh SMOLDER [DAEMON FLAG...]
# Tries smolder out: runs the daemon with no configuration and no server, and shows the busiest
# functions until Ctrl-C. Its state and socket are in a new folder that goes away with it, so it can
# run beside an installed daemon.
set -euo pipefail

readonly FIRST_REPORT_SECONDS=3 REPORT_SECONDS=15 REPORT_LINES=25

smolder=$(realpath "$1")
shift
folder=$(mktemp -d --tmpdir smolder-run.XXXXXX)
socket=$folder/smolder.sock
daemon='' timer=''

finish() {
    # Either may have ended already.
    kill "$daemon" "$timer" 2>/dev/null || true
    wait
    rm -rf "$folder"
}
trap finish EXIT
trap 'exit 0' INT TERM HUP

# Sleeps, unless the daemon ends first; then so does this script, with the daemon's status.
pause() {
    sleep "$1" &
    timer=$!
    wait -n || true
    kill -0 "$daemon" 2>/dev/null || { wait "$daemon"; exit; }
}

: >"$folder/smolder.conf"
"$smolder" daemon -c "$folder/smolder.conf" --state-dir "$folder/state" --socket "$socket" "$@" &
daemon=$!
until [[ -S $socket ]]; do pause 0.1; done

command_for() {
    printf '%s%q %s --socket %q' "${SUDO_USER:+sudo }" "$smolder" "$1" "$socket"
}
cat <<TEXT
smolder is sampling; Ctrl-C stops it. From another terminal:

  $(command_for dump)
  $(command_for dump) -o flame.html
  $(command_for top)
TEXT

pause "$FIRST_REPORT_SECONDS"
while true; do
    echo
    # On an idle host there is nothing to show yet, which dump says.
    "$smolder" dump --socket "$socket" | sed -n "1,${REPORT_LINES}p" || true
    pause "$REPORT_SECONDS"
done
