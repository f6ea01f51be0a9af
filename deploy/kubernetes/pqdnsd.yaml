apiVersion: apps/v1
kind: Deployment
metadata:
  name: pqdnsd
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: pqdnsd }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: pqdnsd }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9153" }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
        sysctls:
          - { name: net.ipv4.ip_unprivileged_port_start, value: "0" }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: pqdnsd }
      containers:
        - name: pqdnsd
          image: pqdns
          ports:
            - { name: dns, containerPort: 53, protocol: UDP }
            - { name: dns-tcp, containerPort: 53, protocol: TCP }
            - { name: doq, containerPort: 853, protocol: UDP }
            - { name: dot, containerPort: 853, protocol: TCP }
            - { name: doh3, containerPort: 443, protocol: UDP }
            - { name: doh, containerPort: 443, protocol: TCP }
            - { name: admin, containerPort: 9153, protocol: TCP }
          startupProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          # It serves on until the load balancer has heard that it is leaving.
          lifecycle:
            preStop:
              sleep: { seconds: 10 }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/pqdns, readOnly: true }
            - { name: cache, mountPath: /run/pqdns/cache, readOnly: true }
            - { name: tls, mountPath: /run/pqdns/tls, readOnly: true }
            - { name: state, mountPath: /var/lib/pqdns }
      volumes:
        - { name: config, configMap: { name: pqdnsd } }
        - { name: cache, secret: { secretName: pqdns-cache } }
        - { name: tls, secret: { secretName: pqdns-tls } }
        - { name: state, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: pqdnsd
spec:
  type: LoadBalancer
  # Otherwise every client has a node's private address, which `allow` lets in.
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]
  selector: { app.kubernetes.io/name: pqdnsd }
  ports:
    - { name: dns, port: 53, protocol: UDP }
    - { name: dns-tcp, port: 53, protocol: TCP }
    - { name: doq, port: 853, protocol: UDP }
    - { name: dot, port: 853, protocol: TCP }
    - { name: doh3, port: 443, protocol: UDP }
    - { name: doh, port: 443, protocol: TCP }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pqdnsd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: pqdnsd }
