# Checked against the schemas of Kubernetes 1.33, but never applied to a cluster.
# It needs the secret kiln-database, with the key `password`.
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: { app: postgres }
  ports: [{ port: 5432 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: { app: postgres }
  template:
    metadata:
      labels: { app: postgres }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999 }
      containers:
        - name: postgres
          image: postgres:15
          args: [-c, synchronous_commit=off]
          env:
            - { name: PGDATA, value: /var/lib/postgresql/data/cluster }
            - { name: POSTGRES_USER, value: buildgrid }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: kiln-database, key: password }
          ports: [{ containerPort: 5432 }]
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=buildgrid]
          volumeMounts: [{ name: database, mountPath: /var/lib/postgresql/data }]
  volumeClaimTemplates:
    - metadata:
        name: database
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
