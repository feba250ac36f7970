# Debian 13, with a Node that current tools run on. Debian's own is too old for them.
FROM node:24-trixie-slim

# The compilers are for repositories whose dependencies are built from source.
# Debian keeps only the latest build of each package, so a pinned version would soon be gone.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap ca-certificates g++ git make openssh-client postgresql \
        python3 python3-dev python3-venv redis-server tini tzdata \
    && rm -rf /var/lib/apt/lists/* /opt/yarn-* /usr/local/bin/yarn* \
    && useradd --create-home --uid 10001 testwright \
    && install -d -o testwright -g testwright -m 700 /data

COPY pyproject.toml constraints.txt README.md app.yml /src/
COPY gates /src/gates
COPY bot /src/bot
COPY handlers /src/handlers
RUN python3 -m venv /opt/testwright \
    && /opt/testwright/bin/pip install --no-cache-dir -c /src/constraints.txt /src \
    && rm -r /src

ENV PATH=/opt/testwright/bin:$PATH TESTWRIGHT_DATA_DIR=/data LANG=C.UTF-8
USER 10001:10001
WORKDIR /home/testwright
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=8); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "testwright"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
