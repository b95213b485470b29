# Adds the HTTP service to compose.yaml, at 127.0.0.1:8000. Build the index first.
#   export SHARDRANK_INDEX=papers SHARDRANK_API_TOKEN=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml -f deploy/compose.serve.yaml up --detach
services:
  serve:
    extends:
      file: compose.yaml
      service: worker-1
    environment:
      RAY_ADDRESS: head:6379
      SHARDRANK_INDEX: ${SHARDRANK_INDEX:?name an index in the volume /data, or an s3 address}
      SHARDRANK_API_TOKEN: ${SHARDRANK_API_TOKEN:?make one with openssl rand -hex 32}
    # Ray's clients must run on a node, so this joins as one that takes no work.
    command:
      - sh
      - -ec
      - |
        ray start --address="$$RAY_ADDRESS" --node-ip-address="$$(hostname -i)" \
          --num-cpus=0 --object-store-memory=500000000
        exec shardrank serve "$$SHARDRANK_INDEX" --host 0.0.0.0 --replicas 2
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8000/ready"]
      interval: 10s
      timeout: 10s
      start_period: 120s
    depends_on:
      worker-1:
        condition: service_started
      worker-2:
        condition: service_started
