#!/bin/sh
# Installs or upgrades termd from a release's archive, once that has its checksum.
set -eu

# packaging/release/build fills this in.
published_at=''

usage() {
  cat <<'TEXT'
Usage: install.sh [--prefix FOLDER] [--version X.Y.Z] [ARCHIVE]
  --prefix   where bin/ and share/ go [default: ~/.local]
  --version  which release [default: the latest]
  ARCHIVE    the path or URL of an archive, with ARCHIVE.sha256 beside it
TERMD_REPOSITORY names another address of releases than the one that published this script.
TEXT
}

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

target() {
  case $(uname -sm) in
    'Linux x86_64') echo x86_64-unknown-linux-gnu ;;
    'Linux aarch64') echo aarch64-unknown-linux-gnu ;;
    'Darwin x86_64') echo x86_64-apple-darwin ;;
    'Darwin arm64') echo aarch64-apple-darwin ;;
    *) fail "there is no archive for $(uname -sm)" "build termd from its source, as its README says" ;;
  esac
}

# fetch SOURCE FILE
fetch() {
  case $1 in
    *://*) if command -v curl >/dev/null; then curl -fsSL -o "$2" "$1"; else wget -q -O "$2" "$1"; fi ;;
    *) cp -- "$1" "$2" ;;
  esac || fail "cannot get $1; nothing was installed" "check the address and the version, and that curl or wget is installed"
}

checksum() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# Each program takes its place in one step, so that those which run go on. termctl is last, since it starts the upgrade.
install_from() {
  mkdir -p "$prefix/bin" "$prefix/share" || return
  for program in termd-keeper termd termctl; do cp "$1/bin/$program" "$prefix/bin/.$program.$$" || return; done
  version=$("$prefix/bin/.termctl.$$" --version) ||
    fail "its programs do not run here; nothing was installed" "take the archive for $(uname -sm)"
  cp -R "$1/share/." "$prefix/share" || return
  for program in termd-keeper termd termctl; do mv -f "$prefix/bin/.$program.$$" "$prefix/bin/$program" || return; done
}

# Nothing runs before the last line, so half of a download does nothing.
main() {
  prefix=$HOME/.local release=latest/download archive=''
  while [ $# -gt 0 ]; do
    case $1 in
      --prefix | --version)
        [ -n "${2:-}" ] || fail "$1 needs a value" "--help shows the usage"
        if [ "$1" = --prefix ]; then prefix=$2; else release=download/v${2#v}; fi
        shift
        ;;
      -h | --help) usage && return ;;
      -*) fail "there is no option $1" "--help shows the usage" ;;
      *) archive=$1 ;;
    esac
    shift
  done
  if [ -z "$archive" ]; then
    repository=${TERMD_REPOSITORY:-$published_at}
    [ -n "$repository" ] || fail "this script knows no address of releases" "name an archive, or set TERMD_REPOSITORY"
    archive=${repository%/}/releases/$release/termd-$(target).tar.gz
  fi

  work=$(mktemp -d)
  trap 'rm -rf "$work" "$prefix"/bin/.term*.$$' EXIT
  trap 'exit 1' HUP INT TERM
  fetch "$archive" "$work/archive"
  fetch "$archive.sha256" "$work/sum"
  expected=$(tr -d '\r' <"$work/sum" | cut -d ' ' -f 1)
  if [ -z "$expected" ] || [ "$(checksum "$work/archive")" != "$expected" ]; then
    fail "$archive does not have its checksum; nothing was installed" "download it again"
  fi
  mkdir "$work/files"
  tar -xzof "$work/archive" -C "$work/files" --strip-components 1
  install_from "$work/files" || fail "cannot install in $prefix" "name a folder that you may write to with --prefix"

  echo "installed termd ${version#termctl } in $prefix/bin"
  case :$PATH: in
    *":$prefix/bin:"*) echo "next: termctl integrate" ;;
    *) echo "next: add $prefix/bin to PATH, and run termctl integrate" ;;
  esac
}

main "$@"
