# What every pod has: no privileges, and the authority that signed the database's certificate.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set STOCKHOLD_* variables of its own for the service.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: stockhold
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: database-ca, mountPath: /etc/stockhold/database, readOnly: true}
      volumes:
        - name: database-ca
          secret: {secretName: stockhold-database-ca}
