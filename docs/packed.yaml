---
# Six replicas that opt in to the packing profile. Every local cluster has the image busybox:local.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: packed
spec:
  replicas: 6
  selector:
    matchLabels: {app: packed}
  template:
    metadata:
      labels: {app: packed}
    spec:
      schedulerName: most-allocated-scheduler
      containers:
        - name: idle
          image: busybox:local
          command: [sleep, "86400"]
          resources:
            requests: {cpu: 200m, memory: 64Mi}
