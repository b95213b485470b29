# The HTTP service for the cluster of raycluster.yaml. Name your image and your index below.
#   kubectl create secret generic shardrank-http --from-literal=token=$(openssl rand -hex 32)
#   kubectl apply -f deploy/serve.yaml
#   kubectl port-forward service/shardrank-http 8000
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shardrank-http
spec:
  replicas: 1 # Each pod starts actors of its own.
  selector:
    matchLabels: &labels
      app.kubernetes.io/component: shardrank-http
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      volumes:
        - name: cache
          emptyDir: {}
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
      containers:
        - name: serve
          image: shardrank:0.1.0
          # Ray's clients must run on a node, so this joins as one that takes no work.
          command:
            - sh
            - -ec
            - |
              ray start --address="$RAY_ADDRESS" --node-ip-address="$NODE_IP" \
                --num-cpus=0 --object-store-memory=500000000
              exec shardrank serve "$SHARDRANK_INDEX" --host 0.0.0.0 --replicas 2
          envFrom:
            - secretRef:
                name: shardrank-s3
          env:
            - name: SHARDRANK_INDEX
              value: s3://my-bucket/papers
            - name: SHARDRANK_API_TOKEN
              valueFrom:
                secretKeyRef: {name: shardrank-http, key: token}
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # KubeRay names this service and this secret after the RayCluster.
            - name: RAY_ADDRESS
              value: shardrank-head-svc:6379
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: shardrank, key: auth_token}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /ready, port: http}
            timeoutSeconds: 10
          lifecycle:
            preStop: # Until the Service has stopped sending connections here.
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: shared-memory, mountPath: /dev/shm}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: shardrank-http
spec:
  selector:
    app.kubernetes.io/component: shardrank-http
  ports:
    - {name: http, port: 8000, targetPort: http}
