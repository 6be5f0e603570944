# shellcheck shell=bash
# Sourced by deploy/quickstart and tests/run: finds PostgreSQL's programs, or installs them.

readonly OLDEST_POSTGRES=15

# conda-forge's build goes where the unprivileged user that root runs it as can reach it.
conda_prefix() {
  if [ "$(id -u)" = 0 ]; then
    echo /opt/rookery-postgres
  else
    echo "${XDG_DATA_HOME:-$HOME/.local/share}/rookery/postgres-programs"
  fi
}

# Prints the folder of the newest programs that will do.
find_postgres() {
  local folders folder major best=$((OLDEST_POSTGRES - 1)) found=
  if [ -n "${ROOKERY_PG_BIN:-}" ]; then
    echo "$ROOKERY_PG_BIN"
    return
  fi
  folders=(/usr/lib/postgresql/*/bin /usr/pgsql-*/bin {/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql*/bin
    "$(conda_prefix)/bin" "$(dirname "$(command -v initdb || echo /nowhere/initdb)")")
  for folder in "${folders[@]}"; do
    [ -x "$folder/initdb" ] || continue
    major=$("$folder/postgres" -V 2>/dev/null | sed -n 's/^[^0-9]*\([0-9]*\).*/\1/p')
    if [ "${major:-0}" -gt "$best" ]; then best=$major found=$folder; fi
  done
  [ -n "$found" ] && echo "$found"
}

# Runs a command as root, through sudo if need be. It asks for a password only at a terminal.
as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif [ -t 0 ]; then
    sudo "$@"
  else
    sudo -n "$@"
  fi
}

apt_install() {
  as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
}

install_postgres() {
  local conda
  if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }; then
    echo "PostgreSQL's programs are missing. Running, as root: apt-get install postgresql"
    apt_install postgresql && find_postgres >/dev/null && return
  fi
  if command -v brew >/dev/null && [ "$(id -u)" != 0 ]; then
    echo "PostgreSQL's programs are missing. Running: brew install postgresql@17"
    brew install postgresql@17 && return
  fi
  for conda in micromamba mamba conda; do
    command -v "$conda" >/dev/null || continue
    echo "PostgreSQL's programs are missing. Installing conda-forge's into $(conda_prefix) with $conda."
    "$conda" create --yes --quiet --prefix "$(conda_prefix)" --override-channels -c conda-forge postgresql && return
  done
  echo "error: PostgreSQL $OLDEST_POSTGRES or later is missing, and apt, Homebrew and conda could not supply it"
  echo "hint: install it, or name the folder of its programs in ROOKERY_PG_BIN"
  return 1
}

# Sets ROOKERY_PG_BIN.
need_postgres() {
  find_postgres >/dev/null || install_postgres >&2 || return
  ROOKERY_PG_BIN=$(find_postgres)
  export ROOKERY_PG_BIN
}
