# shellcheck shell=bash
# Sourced by tests/run, tests/bench/run and .ci/run: the build folder and the Python tools.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=deploy/postgres.sh
. "$root/deploy/postgres.sh"

# Outside the checkout, so that a fresh clone does not build every dependency again.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-/var/tmp/rookery-build-$(id -u)}
mkdir -p "$CARGO_TARGET_DIR"
CARGO_TARGET_DIR=$(cd "$CARGO_TARGET_DIR" && pwd)
if [ ! -O "$CARGO_TARGET_DIR" ]; then
  echo "error: $CARGO_TARGET_DIR belongs to someone else; set CARGO_TARGET_DIR" >&2
  exit 1
fi
tools=$CARGO_TARGET_DIR/tools

# need PROGRAM DEBIAN_PACKAGE
need() {
  command -v "$1" >/dev/null && return
  echo "$1 is missing. Running, as root: apt-get install $2" >&2
  apt_install "$2" >&2
}

need_python_tools() {
  cmp -s "$root/tests/requirements.txt" "$tools/python/installed" && "$tools/python/bin/python" -c '' && return
  need python3 python3
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv --clear "$tools/python"
  "$tools/python/bin/pip" install --quiet --requirement "$root/tests/requirements.txt"
  cp "$root/tests/requirements.txt" "$tools/python/installed"
}

# Runs a command where the only network is loopback and whatever it leaves running ends with it.
isolated() {
  local unshare=(unshare --net --pid --fork --kill-child --mount-proc)
  if [ "$(uname)" = Linux ]; then
    PATH=$PATH:/usr/sbin:/sbin
    need ip iproute2
    [ "$(id -u)" = 0 ] || unshare+=(--map-current-user --keep-caps)
    if "${unshare[@]}" ip link set lo up 2>/dev/null; then
      # The shell stays as process 1, to reap orphans.
      "${unshare[@]}" bash -c 'ip link set lo up && "$@"; exit' isolated "$@"
      return
    fi
  fi
  echo "warning: this system offers no network namespace, so nothing confines the run to loopback" >&2
  "$@"
}
