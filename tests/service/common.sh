# shellcheck shell=bash
# For the scripts that tests/service/run starts in namespaces of their own.

# shellcheck disable=SC2034
bin=$(dirname "$(command -v termctl)")

fail() {
  echo "FAILED: $1" >&2
  systemctl --user status termd.service >&2 || true
  tail -n 20 manager.log "${TERMD_HOME:-${XDG_STATE_HOME:-.local/state}/termd}/termd.log" >&2 || true
  exit 1
}
set -E
trap 'fail "line $LINENO: $BASH_COMMAND"' ERR

step() { echo "-- $1"; }
same() { [[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', expected '$2'"; }
eventually() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || fail "line ${BASH_LINENO[0]}: never true: $*"
    sleep 0.05
  done
}
quietly() { "$@" >/dev/null 2>&1; }

daemon() { termctl daemon status --json | jq -r ".$1"; }
terminal() { termctl show --json "$1" | jq -r ".terminal.$2"; }
cgroup_of() { echo "/sys/fs/cgroup$(sed -n 's/^0:://p' "/proc/$1/cgroup")"; }
frozen() { grep -qx 'frozen 1' "$(cgroup_of "$1")/cgroup.events"; }
none_left() { ! grep -qs '^termd' /proc/[0-9]*/comm; }

mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/system /run/user
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /var/lib
