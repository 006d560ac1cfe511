# One exporter for one cluster. Set the image and the arguments; docs/exporter.md lists them.
# No container engine or Kubernetes cluster has run this file.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kmon-exporter
  labels: {app.kubernetes.io/name: kmon-exporter}
spec:
  # A second pod would double every sum in a dashboard, also during an update.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: kmon-exporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kmon-exporter}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9308"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: exporter
          image: kmon-exporter # replace with the name under which you have pushed it
          imagePullPolicy: IfNotPresent
          args:
            - -listen=:9308
            - -brokers=kafka:9092
            - -cluster-name=main
            - -group-exclude=^console-consumer-
            # For TLS or SASL, put a client.properties and its stores in the Secret kmon-exporter, and add:
            # - -command-config=/etc/kmon/client.properties
          ports:
            - {name: metrics, containerPort: 9308}
          # Both probes pass while Kafka is down, so that the pod stays in the scrape and can say so.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          # These suit some 10,000 partitions. The manual gives the cost of more.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: client, mountPath: /etc/kmon, readOnly: true}
      volumes:
        - name: client
          secret: {secretName: kmon-exporter, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: kmon-exporter
  labels: {app.kubernetes.io/name: kmon-exporter}
spec:
  selector: {app.kubernetes.io/name: kmon-exporter}
  ports:
    - {name: metrics, port: 9308, targetPort: metrics}
