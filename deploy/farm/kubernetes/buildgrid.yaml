# Checked against the schemas of Kubernetes 1.33, but never applied to a cluster.
# It needs the secret kiln-server-tls, with ca.pem, server.pem and server.key. The certificate has to name the host
# `buildgrid`, and the one by which clients reach this service.
apiVersion: v1
kind: Service
metadata:
  name: buildgrid
spec:
  selector: { app: buildgrid }
  ports: [{ port: 50051, appProtocol: grpc }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: buildgrid
spec:
  serviceName: buildgrid
  # Its blobs and results are its own.
  replicas: 1
  selector:
    matchLabels: { app: buildgrid }
  template:
    metadata:
      labels: { app: buildgrid }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: migrate
          image: kiln-buildgrid:local
          command: [bgd, migrate, apply, $(BUILDGRID_DATABASE)]
          env: &database
            - { name: BUILDGRID_DATABASE, value: "postgresql://buildgrid@postgres/buildgrid" }
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: kiln-database, key: password }
      containers:
        - name: buildgrid
          image: kiln-buildgrid:local
          env: *database
          ports: [{ containerPort: 50051 }]
          # A gRPC probe cannot use TLS, and a second port without it would serve everything to anyone.
          readinessProbe:
            tcpSocket: { port: 50051 }
          resources:
            requests: { cpu: 1, memory: 2Gi }
          volumeMounts:
            - { name: blobs, mountPath: /var/lib/buildgrid }
            - { name: tls, mountPath: /etc/buildgrid, readOnly: true }
        # BuildGrid's disk storage evicts nothing.
        - name: evict
          image: kiln-buildgrid:local
          command: [sh, -c, "while sleep 3600; do find /var/lib/buildgrid -type f -atime +7 -delete; done"]
          volumeMounts: [{ name: blobs, mountPath: /var/lib/buildgrid }]
      volumes:
        - name: tls
          secret: { secretName: kiln-server-tls, defaultMode: 288 } # 0440
  volumeClaimTemplates:
    - metadata:
        name: blobs
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 200Gi }
