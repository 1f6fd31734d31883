apiVersion: apps/v1
kind: Deployment
metadata:
  name: stockhold
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/component: server}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # 5 s before SIGTERM, 10 s to drain, and time for the last batches and the last export.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: server}
      containers:
        - name: stockhold
          image: stockhold
          args:
            - serve
            - --no-background
            - --listen=0.0.0.0:50051
            - --health-listen=0.0.0.0:50052
            - --tokens-file=/etc/stockhold/tokens/tokens
            - --tls-cert=/etc/stockhold/tls/tls.crt
            - --tls-key=/etc/stockhold/tls/tls.key
          envFrom:
            - configMapRef: {name: stockhold}
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: stockhold-database, key: url}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          # The kubelet's gRPC probe speaks no TLS, hence the second port.
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
          # Not gRPC health, which fails with the database: a restart would not help.
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          lifecycle:
            # New calls arrive until the endpoint's removal has spread.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            # The server's budgets for requests and answers add up to 1,280 MiB.
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: tokens, mountPath: /etc/stockhold/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/stockhold/tls, readOnly: true}
      volumes:
        - name: tokens
          secret: {secretName: stockhold-tokens, defaultMode: 0440}
        - name: tls
          secret: {secretName: stockhold-tls, defaultMode: 0440}
---
# Headless, because a cluster IP would pin each gRPC connection to one pod. Clients use round_robin.
apiVersion: v1
kind: Service
metadata:
  name: stockhold
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: server}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stockhold
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: server}
