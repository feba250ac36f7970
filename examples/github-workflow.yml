# Fails a pull request that weakens a test, or adds one which does not pass Testwright's gates.
# Save it as .github/workflows/testwright.yml, and set the repository's variable
# INSTALL_TESTWRIGHT_FROM to a wheel's address, or to git+URL@COMMIT.
name: Testwright

on: pull_request

permissions:
  contents: read

defaults:
  run:
    # Naming the shell turns on pipefail, without which `tee` would hide a failure.
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Prepare the sandbox
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - name: Install Testwright
        env:
          INSTALL_TESTWRIGHT_FROM: ${{ vars.INSTALL_TESTWRIGHT_FROM }}
        run: pipx install "${INSTALL_TESTWRIGHT_FROM:?set this variable in the repository settings}"

      - name: Gate the tests
        run: |
          testwright gate . --base "origin/$GITHUB_BASE_REF" --fail-on-weakening |
            tee -a "$GITHUB_STEP_SUMMARY"
