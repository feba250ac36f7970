#!/bin/sh
# A Stop hook for Claude Code: has Testwright write and prove tests, and adds them to the checkout.
# Arguments go to `testwright run`, such as --no-sandbox on macOS.
# Status 2 tells Claude which tests were added. Status 1 tells you that the run failed.

# Claude was sent back once already.
grep -q '"stop_hook_active": *true' && exit 0

out=$(mktemp -d) || exit 1
trap 'rm -rf "$out"' EXIT

# The inner Claude Code runs with hooks off, so it cannot start this one again.
testwright run "${CLAUDE_PROJECT_DIR:-.}" --generator claude-cli --apply --out "$out" "$@" \
  >"$out/printed" 2>&1
status=$?

if [ $status != 0 ] || grep -Eq '"outcome": *"(skipped|unsupported)"' "$out/results.json"; then
  echo "Testwright could not write tests (status $status)." >&2
  cat "$out/printed" >&2
  exit 1
fi
[ -s "$out/tests.patch" ] || exit 0
cat "$out/summary.md" >&2
exit 2
