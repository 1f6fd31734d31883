# Refills pools, sweeps expired holds, numbers events, purges and audits. Checkouts go on without it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stockhold-replenisher
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: replenisher}
  template:
    metadata:
      labels: {app.kubernetes.io/component: replenisher}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      containers:
        - name: stockhold
          image: stockhold
          args: [replenish]
          envFrom:
            - configMapRef: {name: stockhold}
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: stockhold-database, key: url}
          ports:
            - {name: metrics, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
