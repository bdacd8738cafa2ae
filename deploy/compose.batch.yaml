# A second queue, `batch`. For another, copy this file and change that word throughout.
#   docker compose -f compose.yaml -f deploy/compose.batch.yaml up

services:
  init:
    volumes: ["batch-ticket:/queues/batch"]

  batch:
    extends: {file: compose.yaml, service: schedd}
    volumes: ["batch-ticket:/ticket:ro"]

  startd:
    depends_on:
      batch: {condition: service_started}

volumes:
  batch-ticket:
