# One replica with no disk is enough: without it, the resolvers are only slower.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: valkey
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: valkey }
  # Two at once would split the fleet.
  strategy: { type: Recreate }
  template:
    metadata:
      labels: { app.kubernetes.io/name: valkey }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: valkey
          image: valkey/valkey:8-alpine
          command: [valkey-server]
          args: [--requirepass, $(PASSWORD), --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: pqdns-cache, key: password }
          ports:
            - { name: valkey, containerPort: 6379 }
          readinessProbe:
            tcpSocket: { port: valkey }
          resources:
            requests: { cpu: 50m, memory: 300Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  selector: { app.kubernetes.io/name: valkey }
  ports:
    - { name: valkey, port: 6379 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: valkey
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: valkey }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: pqdnsd }
      ports:
        - { port: 6379 }
