# A farm on one machine. Checked with `docker compose config`, but never run by a container engine.
# It needs POSTGRES_PASSWORD, and KILN_TLS: a directory with ca.pem, server.pem, server.key, client.pem and
# client.key that user 10001 can read. The server's certificate has to name the host `buildgrid` too.
name: kiln-farm

x-buildgrid: &buildgrid
  build: { context: ../.., dockerfile: deploy/farm/Dockerfile, target: buildgrid }
  cap_drop: [ALL]
  environment:
    BUILDGRID_DATABASE: &database postgresql://buildgrid@postgres/buildgrid
    PGPASSWORD: ${POSTGRES_PASSWORD:?}

services:
  postgres:
    image: postgres:15
    command: [postgres, -c, synchronous_commit=off]
    environment:
      POSTGRES_USER: buildgrid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=buildgrid]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

  migrate:
    <<: *buildgrid
    command: [bgd, migrate, apply, *database]
    depends_on:
      postgres: { condition: service_healthy }

  buildgrid:
    <<: *buildgrid
    depends_on:
      migrate: { condition: service_completed_successfully }
    ports: ["50051:50051"]
    volumes:
      - blobs:/var/lib/buildgrid
      - ${KILN_TLS:?}/ca.pem:/etc/buildgrid/ca.pem:ro
      - ${KILN_TLS:?}/server.pem:/etc/buildgrid/server.pem:ro
      - ${KILN_TLS:?}/server.key:/etc/buildgrid/server.key:ro
    restart: unless-stopped

  # BuildGrid's disk storage evicts nothing.
  evict:
    <<: *buildgrid
    command: [sh, -c, "while sleep 3600; do find /var/lib/buildgrid -type f -atime +7 -delete; done"]
    init: true
    volumes: ["blobs:/var/lib/buildgrid"]
    restart: unless-stopped

  worker:
    build: { context: ../.., dockerfile: deploy/farm/Dockerfile, target: worker }
    command:
      - --join=grpcs://buildgrid:50051
      - --tls-ca=/etc/kiln/ca.pem
      - --tls-cert=/etc/kiln/client.pem
      - --tls-key=/etc/kiln/client.key
    # So that it is stopped first, while it can still report its last results.
    depends_on: [buildgrid]
    volumes:
      - ${KILN_TLS:?}/ca.pem:/etc/kiln/ca.pem:ro
      - ${KILN_TLS:?}/client.pem:/etc/kiln/client.pem:ro
      - ${KILN_TLS:?}/client.key:/etc/kiln/client.key:ro
    cap_drop: [ALL]
    # The engine's own profiles forbid what bubblewrap does: create namespaces and mount /proc.
    security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    stop_grace_period: 10m
    restart: unless-stopped

volumes:
  database:
  blobs:
