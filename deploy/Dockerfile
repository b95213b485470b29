# From the top of the repository: docker build -f deploy/Dockerfile -t shardrank:0.1.0 .
FROM python:3.11-slim AS build
COPY pyproject.toml README.md /source/
COPY shard /source/shard
COPY coordinator /source/coordinator
COPY cluster /source/cluster
# ray[default] is for `ray job submit` and KubeRay's probes.
RUN python -m venv /opt/shardrank \
    && /opt/shardrank/bin/pip install --no-cache-dir '/source[s3,serve]' 'ray[default]'

FROM python:3.11-slim
# KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home shardrank \
    && install -d -o shardrank -g shardrank -m 700 /data /cache /token
COPY --from=build /opt/shardrank /opt/shardrank
COPY deploy/start-node /usr/local/bin/start-node
# KubeRay starts Ray from a login shell, which resets the PATH.
RUN ln -s /opt/shardrank/bin/ray /opt/shardrank/bin/shardrank /usr/local/bin/
ENV PATH=/opt/shardrank/bin:$PATH \
    SHARDRANK_CACHE_DIR=/cache \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=off \
    RAY_worker_niceness=0
USER 1000
# Without this file, a head asks cloud metadata addresses where it runs.
RUN echo '{}' > /home/shardrank/ray_bootstrap_config.yaml
WORKDIR /data
CMD ["shardrank", "--help"]
