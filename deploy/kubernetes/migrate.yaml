apiVersion: batch/v1
kind: Job
metadata:
  name: stockhold-migrate
spec:
  backoffLimit: 4
  # A job cannot be changed, so it must be gone before the next version is applied.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: Never
      containers:
        - name: stockhold
          image: stockhold
          args: [migrate]
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: stockhold-migrator, key: url}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
