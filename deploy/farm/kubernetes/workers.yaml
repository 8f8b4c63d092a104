# Checked against the schemas of Kubernetes 1.33, but never applied to a cluster.
# It needs the secret kiln-worker-tls, with ca.pem, client.pem and client.key, and nodes with user namespaces.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiln-worker
spec:
  replicas: 4
  selector:
    matchLabels: { app: kiln-worker }
  template:
    metadata:
      labels: { app: kiln-worker }
    spec:
      # On SIGTERM a worker finishes its actions.
      terminationGracePeriodSeconds: 600
      automountServiceAccountToken: false
      # Required for procMount.
      hostUsers: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: worker
          image: kiln-worker:local
          args:
            - --join=grpcs://buildgrid:50051
            - --tls-ca=/etc/kiln/ca.pem
            - --tls-cert=/etc/kiln/client.pem
            - --tls-key=/etc/kiln/client.key
            - --health=[::]:8981
            - --max-size=20GB
          # The worker takes its slots and its memory from these.
          resources:
            limits: { cpu: 8, memory: 32Gi, ephemeral-storage: 40Gi }
          startupProbe:
            grpc: { port: 8981, service: live }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: { port: 8981, service: live }
            timeoutSeconds: 5
          readinessProbe:
            grpc: { port: 8981 }
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            # The runtime's own profiles forbid what bubblewrap does: create namespaces and mount /proc.
            procMount: Unmasked
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
          volumeMounts:
            - { name: cache, mountPath: /var/lib/kiln }
            - { name: tls, mountPath: /etc/kiln, readOnly: true }
      volumes:
        - name: cache
          emptyDir: {}
        - name: tls
          secret: { secretName: kiln-worker-tls, defaultMode: 288 } # 0440
