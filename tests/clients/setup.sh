# shellcheck shell=bash
# Installs the clients' pinned dependencies and generates their code. Sourced by run and lint, in this folder.

root=$(cd ../.. && pwd)
build=$root/target/clients
venv=$build/venv/bin
export PYTHONPATH=$build/python MYPYPATH=$build/python PYTHONDONTWRITEBYTECODE=1

setup_typescript() (
  cd typescript || exit
  if ! cmp -s package-lock.json node_modules/.installed; then
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
    cp package-lock.json node_modules/.installed
  fi
  node_modules/.bin/proto-loader-gen-types --longs=String --enums=String --defaults --grpcLib=@grpc/grpc-js \
    --importFileExtension=.js --outDir=generated --includeDirs "$root/proto" . -- \
    termd/v1/daemon.proto termd/v1/terminals.proto status.proto
  node_modules/.bin/tsc
)

setup_python() {
  if ! cmp -s python/requirements.txt "$build/venv/installed"; then
    python3 -m venv --clear "$build/venv"
    "$venv/pip" install --quiet --disable-pip-version-check --requirement python/requirements.txt
    cp python/requirements.txt "$build/venv/installed"
  fi
  mkdir -p "$PYTHONPATH"
  "$venv/python" -m grpc_tools.protoc --proto_path="$root/proto" \
    --{python,pyi,grpc_python}_out="$PYTHONPATH" "$root"/proto/termd/v1/*.proto
}
