#!/bin/sh
# Installs Rookery's uploader for this user. Given a token, it then enrolls and runs setup; further
# arguments go to `rookery enroll`. A server fills in these four and offers it as /install.sh.
set -eu
url='@URL@'
pin='@PIN@'
version='@VERSION@'
key='@KEY@'

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

fetch() {
  # With a pin, curl checks the server's key in place of an authority's word.
  curl -fgsS ${pin:+-k --pinnedpubkey "sha256//$pin"} -o "$work/$1" "$url/v1/releases/$version/$1" </dev/null ||
    fail "cannot download $1" "check that this device reaches $url"
}

platform() {
  case $(uname -s)-$(uname -m) in
    Linux-x86_64) echo linux-x86_64 ;;
    Linux-aarch64 | Linux-arm64) echo linux-aarch64 ;;
    Darwin-x86_64) echo macos-x86_64 ;;
    Darwin-arm64) echo macos-aarch64 ;;
    *) fail "Rookery is not built for $(uname -sm)" "build it with cargo, as its README says" ;;
  esac
}

download() {
  archive=rookery-$version-$(platform).tar.gz
  printf '%s\n' "$key" >"$work/key.pem"
  fetch SHA256SUMS
  fetch SHA256SUMS.sig
  openssl dgst -sha256 -verify "$work/key.pem" -signature "$work/SHA256SUMS.sig" "$work/SHA256SUMS" >/dev/null 2>&1 ||
    fail "the signature of version $version is wrong, so nothing was installed" "tell the server's operator"
  expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$work/SHA256SUMS")
  [ -n "$expected" ] || fail "the server has no $archive" "ask its operator to build it"
  fetch "$archive"
  [ "$(openssl dgst -sha256 <"$work/$archive" | sed 's/.* //')" = "$expected" ] ||
    fail "the checksum of $archive is wrong, so nothing was installed" "try again, then tell the server's operator"
  tar -xzf "$work/$archive" -C "$work" --no-same-owner rookery
  "$work/rookery" --version >/dev/null || fail "$archive does not run here" "build it with cargo, as its README says"
}

main() {
  for program in curl openssl tar gzip; do
    command -v "$program" >/dev/null || fail "$program is missing" "install it, and run this again"
  done
  folder=${ROOKERY_INSTALL_DIR:-$HOME/.local/bin}
  case ${XDG_CONFIG_HOME:-} in
    /*) config=$XDG_CONFIG_HOME/rookery ;;
    *) config=$HOME/.config/rookery ;;
  esac
  mkdir -p "$folder" || fail "cannot make $folder" "name another folder in ROOKERY_INSTALL_DIR"
  work=$(mktemp -d "$folder/.rookery.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  download
  (umask 077 && mkdir -p "$config" && cp "$work/key.pem" "$config/release-key.pem")
  mv -f "$work/rookery" "$folder/rookery"
  echo "Installed rookery $version in $folder."
  case :$PATH: in
    *:"$folder":*) ;;
    *) echo "Add that folder to your PATH." ;;
  esac
  [ $# -gt 0 ] || return 0
  "$folder/rookery" enroll "$@"
  "$folder/rookery" setup
}

main "$@"
