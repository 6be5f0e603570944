#!/bin/sh
# Written by `rookery setup`. Plugins and the service call this, so that the binary can move.
binary=@BINARY@
@VARIABLES@
[ -x "$binary" ] && exec "$binary" "$@"
[ "$1" = hook ] && exit 0
printf 'error: %s is gone\nhint: install rookery again, and run "rookery setup"\n' "$binary" >&2
exit 127
