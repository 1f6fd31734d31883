# Create these secrets first; docs/deployment.md has the commands.
#   stockhold-database, stockhold-migrator   key `url`
#   stockhold-database-ca                    key `ca.pem`
#   stockhold-tokens                         key `tokens`
#   stockhold-tls                            of type kubernetes.io/tls
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - migrate.yaml
  - server.yaml
  - replenisher.yaml
  - network-policy.yaml
labels:
  - pairs: {app.kubernetes.io/name: stockhold}
    includeSelectors: true
    includeTemplates: true
images:
  - name: stockhold
    newName: registry.example.com/stockhold
    newTag: 0.1.0
# Settings that the servers and the replenisher must agree on.
configMapGenerator:
  - name: stockhold
    literals:
      - STOCKHOLD_METRICS_LISTEN=0.0.0.0:9464
      - STOCKHOLD_MAX_CONNECTIONS=8
      - STOCKHOLD_POOL_SIZE=1000
      - STOCKHOLD_RETENTION=30d
patches:
  - path: every-pod.yaml
    target: {kind: Deployment|Job}
