#!/usr/bin/env bash
# How these fixtures were made. Each is a recording by release 0.1 (commit e087390), with the JSON
# lines and the report that this release gave for it. Add to them if need be, but never remake them.
#
#   make.sh BUILT_CHECKOUT_OF_0.1 WORK_DIRECTORY
set -euo pipefail
here=$(realpath "$(dirname "$0")") old=$(realpath "$1")
uvtrace=$old/build/tools/uvtrace
cd "$2"

keep() {
  "$uvtrace" show --json --all "$1.uvt" >"$1.events"
  "$uvtrace" report --json "$1.uvt" >"$1.report"
  tar --owner=0 --group=0 -cJf "$here/$1.tar.xz" "$1".{uvt,events,report}
}

record() {
  "$uvtrace" record -o "$1.uvt" "${@:2}" >/dev/null || true
  keep "$1"
}

cp -r "$old"/tests/{programs,scripts} "$old/tools/examples" .
mkdir -p data/old && cp "$here/overflow.c" data/old
for source in programs/{hardships,mistakes,random_loop}.c examples/{fs,spawn}.c data/old/overflow.c; do
  cc -g -D_GNU_SOURCE "$source" -luv -o "$(basename "$source" .c)"
done
cc -g programs/experiment.c -I"$old/include" -L"$old/build/src" -Wl,-rpath,"$old/build/src" -luvtrace -luv -o experiment

record random ./random_loop 1 0 400 /dev/null
record files ./fs
record spawn ./spawn
record marks ./experiment
record forks ./hardships forks
record jump ./hardships jump
record crash ./hardships die crash
record stall ./mistakes stall
record no-libuv true
record lost ./overflow
record window --keep-last 64K ./hardships spin 9000
record node node scripts/mixed.js
record node-stall -- timeout 1.5 node scripts/stall.js
prlimit --fsize=18000 "$uvtrace" record -o full-disk.uvt ./hardships ticks 800
keep full-disk
