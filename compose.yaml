# A Kuntur pool on one Docker host: `docker compose up`. The manual is docs/compose.md.
name: kuntur

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-kuntur: &kuntur
  <<: *confined
  image: ${KUNTUR_IMAGE:-kuntur:local}
  pull_policy: never # `init` builds it
  init: true
  tmpfs: [/tmp]

x-service: &service
  <<: *kuntur
  depends_on: &bus
    nats: {condition: service_started}
  healthcheck:
    test: [CMD, kuntur, health]
    interval: 15s
    timeout: 15s
    start_period: 2m

# In the pool's home, which has every key.
x-at-home: &at-home
  <<: *kuntur
  restart: "no"
  user: root
  cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]

x-volumes:
  # Each replica's own, for what may be lost with it: scratch, caches, the index of history.
  - &own /var/lib/kuntur
  - &config ${KUNTUR_CONFIG:-./deploy/config.d}:/var/lib/kuntur/config.d:ro,z
  - &home-config ${KUNTUR_CONFIG:-./deploy/config.d}:/pool/config.d:ro,z

services:
  # Makes the keys, NATS's configuration and a ticket for each of the others, and exits.
  init:
    <<: *at-home
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        PYTHON_IMAGE: ${KUNTUR_PYTHON_IMAGE:-python:3.13-slim-trixie}
    command: [set-up-pool]
    environment:
      KUNTUR_POOL: /pool
      KUNTUR_SERVERS: nats
      KUNTUR_HOST: ${KUNTUR_HOST:-localhost}
    volumes:
      - home:/pool
      - *home-config
      - nats-config:/pool/nats
      - nats-data:/stores/nats
      - collector-ticket:/tickets/collector
      - job-router-ticket:/tickets/job-router
      - negotiator-ticket:/tickets/negotiator
      - schedd-ticket:/tickets/schedd
      - startd-ticket:/tickets/startd
      - submit-ticket:/tickets/submit
      - web-ticket:/tickets/web

  nats:
    <<: *confined
    image: ${KUNTUR_NATS_IMAGE:-nats:2.12.15-alpine3.22}
    command: [--config, monitored-server.conf]
    working_dir: /etc/kuntur
    user: "901:901"
    depends_on:
      init: {condition: service_completed_successfully}
    ports: ["${KUNTUR_LISTEN:-127.0.0.1}:${KUNTUR_PORT:-4222}:4222"]
    volumes: ["nats-config:/etc/kuntur:ro", "nats-data:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]
      interval: 15s
      timeout: 15s
      start_period: 2m

  collector:
    <<: *service
    command: [kuntur, serve, collector]
    volumes: [*own, *config, "collector-ticket:/ticket:ro"]

  negotiator:
    <<: *service
    command: [kuntur, serve, negotiator]
    volumes: [*own, *config, "negotiator-ticket:/ticket:ro"]

  job-router:
    <<: *service
    command: [kuntur, serve, job-router]
    volumes: [*own, *config, "job-router-ticket:/ticket:ro"]

  # The queue `main`. Further replicas are hot standbys; deploy/compose.batch.yaml adds a queue.
  schedd:
    <<: *service
    command: [kuntur, serve, schedd]
    volumes: [*own, *config, "schedd-ticket:/ticket:ro"]

  startd:
    <<: *service
    command: [kuntur, serve, startd]
    # It runs each user's jobs under an account of their own.
    user: root
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID]
    volumes: [*own, *config, "startd-ticket:/ticket:ro"]
    # It is stopped before the schedd, to give its jobs back. They get SHUTDOWN_GRACEFUL_TIMEOUT.
    depends_on:
      <<: *bus
      schedd: {condition: service_started}
    stop_grace_period: 40s

  # The dashboard: `docker compose exec web kuntur dashboard` prints its link. It has no TLS.
  web:
    <<: *service
    command: [kuntur, serve, web]
    environment:
      _CONDOR_WEB_LISTEN: 0.0.0.0:9620
      _CONDOR_WEB_URL: ${KUNTUR_WEB_URL:-http://127.0.0.1:${KUNTUR_WEB_PORT:-9620}}
    ports: ["127.0.0.1:${KUNTUR_WEB_PORT:-9620}:9620"]
    volumes: [*own, *config, "web-ticket:/ticket:ro"]

  # A place to submit from: `docker compose exec submit bash`.
  submit:
    <<: *kuntur
    command: [sleep, infinity]
    working_dir: /work
    depends_on: *bus
    volumes: [*config, "submit-ticket:/ticket:ro", "work:/work"]

  # For `docker compose run --rm admin kuntur user add …` and the like.
  admin:
    <<: *at-home
    profiles: [admin]
    command: [bash]
    environment: {KUNTUR_POOL: /pool, TMPDIR: /pool} # a backup may be too large for a tmpfs
    volumes: ["home:/pool", *home-config, "nats-config:/pool/nats"]

volumes:
  home:
  nats-config:
  nats-data:
  collector-ticket:
  job-router-ticket:
  negotiator-ticket:
  schedd-ticket:
  startd-ticket:
  submit-ticket:
  web-ticket:
  work:
