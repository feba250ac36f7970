# Webhooks, workers, a Redis that survives restarts, and the nightly self-test.
# docs/deploying.md says how to start it, and what the sandbox's options cost.

x-testwright: &testwright
  build: .
  restart: unless-stopped
  env_file: ${TESTWRIGHT_ENV_FILE:-${HOME}/.config/testwright/.env}
  environment:
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it to the output of openssl rand -hex 24}@redis:6379/0
    TESTWRIGHT_DATA_DIR: /data
  cap_drop: [ALL]
  depends_on:
    redis:
      condition: service_healthy

# Only for the services that run a repository's code. Bubblewrap needs to make namespaces and mounts.
x-sandboxing: &sandboxing
  security_opt:
    - seccomp=unconfined
    - apparmor=unconfined
    - systempaths=unconfined
    - no-new-privileges=true
  mem_limit: ${WORKER_MEMORY:-8g}
  pids_limit: 4096
  healthcheck:
    disable: true

services:
  web:
    <<: *testwright
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    ports:
      - ${LISTEN:-127.0.0.1:8000}:8000

  worker:
    <<: [*testwright, *sandboxing]
    command: [worker, --workers, "${WORKERS:-2}"]
    # Longer than TESTWRIGHT_DRAIN_SECONDS, so that running jobs can finish.
    stop_grace_period: 330s
    healthcheck:
      test: [CMD, testwright, health]
      interval: 60s
      timeout: 20s
      start_period: 60s
    volumes:
      - caches:/data

  selftest:
    <<: [*testwright, *sandboxing]
    command: [selftest, --report, --daily-at, "${SELFTEST_AT:-03:00}"]
    profiles: [selftest]
    stop_grace_period: 120s

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12
    volumes:
      - redis:/data

volumes:
  caches:
  redis:
