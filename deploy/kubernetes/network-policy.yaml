# Health and metrics need no token, so few may reach them. A pod's own node, and so its probes, always can.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stockhold
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: stockhold}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 50051}
    - ports:
        - {port: 9464}
      from:
        # The namespace of Prometheus.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
