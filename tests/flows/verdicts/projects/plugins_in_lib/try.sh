#!/bin/sh
set -eux
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")" "$work/project" && chmod -R u+w "$work" && cd "$work" && export WHITTLE_CACHE="$work/cache"
cc-annotate project -o copy
cc-build --source copy --mode collect -o instrumented
cc-collect -o stats/run --package instrumented -- host '{pkg}/lib/libfrench.so' >collected
cc-build --source copy --policy aggressive stats -o package
test "$(package/bin/host package/lib/libfrench.so)" = Bonjour
test "$(cat collected)" = Bonjour
package/bin/host package/lib/libenglish.so 2>&1 | grep "gate 'english.c:"
