# Fails a merge request that weakens a test, or adds one which does not pass Testwright's gates.
# Add it to .gitlab-ci.yml, and set the CI/CD variable INSTALL_TESTWRIGHT_FROM to a wheel's
# address, or to git+URL@COMMIT.
testwright:
  # For JavaScript, choose an image that has Node as well.
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  timeout: 40m
  script:
    - pip install "${INSTALL_TESTWRIGHT_FROM:?set this variable in the CI/CD settings}"
    # The first is set only where the job runs on the result of merging.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:?}}
    # A runner's container seldom allows the sandbox, so the tests run as in any other job.
    - testwright gate . --base "$base" --fail-on-weakening --no-sandbox --out testwright-review
  artifacts:
    when: always
    paths:
      - testwright-review/summary.md
      - testwright-review/results.json
