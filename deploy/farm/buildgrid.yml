# BuildGrid as the scheduler and cache of a kiln farm. It reads two variables:
#   BUILDGRID_DATABASE  a PostgreSQL URL
#   BUILDGRID_BLOBS     a directory

# Clients and workers need a certificate from the authority in ca.pem.
server:
  - !channel
    address: "0.0.0.0:50051"
    insecure-mode: false
    credentials:
      tls-server-cert: /etc/buildgrid/server.pem
      tls-server-key: /etc/buildgrid/server.key
      tls-client-certs: /etc/buildgrid/ca.pem

authorization:
  method: none

# Each worker holds a thread, and so does each action that a client waits for.
thread-pool-size: 1000

# A second server on the same port should fail, not take half of the calls.
grpc-server-options:
  grpc.so_reuseport: 0

connections:
  - !sql-connection &database
    connection-string: !expand-vars $BUILDGRID_DATABASE
    pool-size: 20
    max-overflow: 20

storages:
  - !disk-storage &blobs
    path: !expand-vars $BUILDGRID_BLOBS

caches:
  - !lru-action-cache &results
    storage: *blobs
    max-cached-refs: 1000000
    cache-failed-actions: false

schedulers:
  - !sql-scheduler &scheduler
    sql: *database
    storage: *blobs
    action-cache: *results
    property-set: !dynamic-property-set
      match-property-keys: [kiln-toolchain]
    # A dead worker keeps its actions, and gets new ones, for this many seconds.
    bot-session-keepalive-timeout: 10
    session-expiry-timer-interval: 1
    # A worker that reports a result gets its next action in the reply.
    proactive-fetch-full-queue: true
    # With the defaults an action waits up to 2 s for a worker that is idle.
    assigners:
      - !priority-age-assigner
        interval: 0.05
        jitter-factor: 0.0
        failure-backoff: 2.0
    # An action that no worker matches would otherwise stay for ever.
    queue-timeout-configs:
      - !queue-timeout-thread
        job-max-age: { minutes: 10 }
        handling-period: { minutes: 1 }
    pruner-job-max-age: { days: 1 }

instances:
  - name: ""
    services:
      - !cas { storage: *blobs }
      - !bytestream { storage: *blobs }
      - !action-cache { cache: *results }
      - !execution { scheduler: *scheduler, operation-stream-keepalive-timeout: 5 }
