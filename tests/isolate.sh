# shellcheck shell=bash
# For the suites in TypeScript that run other people's programs. Sourced by their run scripts.

skip() {
  echo "skipped: $1" >&2
  exit 77
}

need() {
  local program
  for program; do command -v "$program" >/dev/null || skip "these tests need $program"; done
}

[[ $(uname) == Linux ]] || skip "these tests need Linux"
need node unshare ip
node -e 'const [major, minor] = process.versions.node.split(".").map(Number); process.exit(+(major * 100 + minor < 2019))' ||
  skip "these tests need Node 20.19 or later"
# A pid namespace too, so that termd can adopt no process but the tests' own.
isolate=(unshare --net --pid --fork --kill-child --mount-proc)
# Not as a mapped root: Codex keeps a folder in /tmp by user id, and the real root may own that one.
"${isolate[@]}" true 2>/dev/null || isolate+=(--map-current-user --keep-caps)
"${isolate[@]}" ip link set lo up 2>/dev/null || skip "this user may not create a network namespace"

TERMD_BIN=$(cd "${TERMD_BIN:-$(dirname "${BASH_SOURCE[0]}")/../target/debug}" && pwd)
export TERMD_BIN

as_user=()

# Users are not root, so neither are the tests where another user can read the current folder.
drop_root() {
  local nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  if ((EUID == 0)) && "${nobody[@]}" test -r "$PWD/run" -a -x "$TERMD_BIN/termctl" -a -x "$(command -v node)"; then
    as_user=("${nobody[@]}")
  fi
}

# run_node_tests [FLAG]... FOLDER: compiles the current folder, and runs the tests that this puts in FOLDER.
run_node_tests() {
  ../npm-install
  rm -rf build
  node_modules/.bin/tsc
  exec "${isolate[@]}" sh -c 'ip link set lo up && "$@"; exit' sh "${as_user[@]}" \
    node --enable-source-maps --test --test-reporter=spec "${@:1:$#-1}" "${!#}"/*.test.js
}
