# The GitHub App manifest. `testwright setup github` adds your addresses and registers it.
name: Testwright
description: Writes tests for each pull request, proves them, and offers them as a commit.
public: false
default_events:
  - pull_request
  - issue_comment                # commands in the conversation
  - pull_request_review          # commands in a review's summary
  - pull_request_review_comment  # commands in a reply on the diff
default_permissions:
  metadata: read         # who has write access
  contents: write        # fetch the change, and commit approved tests
  pull_requests: write   # reviews, replies and reactions
  issues: read           # GitHub sends issue_comment only with this
  checks: write          # the check run
