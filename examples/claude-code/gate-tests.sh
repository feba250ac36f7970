#!/bin/sh
# A Stop hook for Claude Code: puts the added tests through Testwright's gates, and checks that
# no existing test was weakened.
# Arguments go to `testwright gate`, such as --no-sandbox on macOS.
# Status 2 hands the reasons to Claude. Status 1 tells you that nothing was checked.

# Claude was sent back once already.
grep -q '"stop_hook_active": *true' && exit 0

out=$(mktemp -d) || exit 1
trap 'rm -rf "$out"' EXIT

testwright gate "${CLAUDE_PROJECT_DIR:-.}" --fail-on-weakening --out "$out" "$@" >"$out/printed" 2>&1
status=$?
[ $status = 0 ] && exit 0

if [ $status = 1 ] && grep -Eqs '"accepted": *false|"kind": *"weakens_test"' "$out/results.json"; then
  cat "$out/summary.md" >&2
  exit 2
fi
echo "Testwright could not check the tests (status $status)." >&2
cat "$out/printed" >&2
exit 1
