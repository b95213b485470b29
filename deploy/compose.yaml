# A head and two workers that share the volume /data. No port is published.
#   docker compose -f deploy/compose.yaml up --build --detach
#   docker compose -f deploy/compose.yaml cp corpus.jsonl head:/data/
#   docker compose -f deploy/compose.yaml exec head shardrank index papers corpus.jsonl --address auto
name: shardrank

x-node: &node
  image: shardrank:0.1.0
  init: true
  restart: unless-stopped
  shm_size: 2gb
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    RAY_AUTH_TOKEN_PATH: /token/token

x-worker: &worker
  <<: *node
  pull_policy: never
  command: [sh, -c, 'exec start-node worker "$$(hostname -i)" head --object-store-memory=1000000000']
  volumes: ["data:/data", "token:/token:ro"]
  depends_on:
    head:
      condition: service_healthy

services:
  head:
    <<: *node
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [sh, -c, 'exec start-node head "$$(hostname -i)" --num-cpus=0 --object-store-memory=1000000000']
    volumes: ["data:/data", "token:/token"]
    healthcheck:
      test: [CMD, ray, health-check, --address, "head:6379"]
      interval: 10s
      timeout: 10s
      start_period: 60s
  worker-1: *worker
  worker-2: *worker

volumes:
  data:
  token:
