# Three NATS servers that each keep every stream, and two of every service:
#   docker compose -f compose.yaml -f deploy/compose.cluster.yaml up

x-pair: &pair
  deploy: {replicas: 2}
  depends_on:
    nats-2: {condition: service_started}
    nats-3: {condition: service_started}

services:
  init:
    environment:
      KUNTUR_SERVERS: nats nats-2 nats-3
    volumes: ["nats-2-data:/stores/nats-2", "nats-3-data:/stores/nats-3"]

  nats:
    command: [--config, monitored-server-1.conf]

  nats-2:
    extends: {file: compose.yaml, service: nats}
    command: [--config, monitored-server-2.conf]
    ports: !override ["${KUNTUR_LISTEN:-127.0.0.1}:${KUNTUR_PORT_2:-4223}:4222"]
    volumes: ["nats-2-data:/data"]

  nats-3:
    extends: {file: compose.yaml, service: nats}
    command: [--config, monitored-server-3.conf]
    ports: !override ["${KUNTUR_LISTEN:-127.0.0.1}:${KUNTUR_PORT_3:-4224}:4222"]
    volumes: ["nats-3-data:/data"]

  collector: *pair
  negotiator: *pair
  job-router: *pair
  schedd: *pair
  startd: *pair

volumes:
  nats-2-data:
  nats-3-data:
