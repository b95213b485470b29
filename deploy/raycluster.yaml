# For KubeRay 1.7. Push the image of deploy/Dockerfile to your registry, and name it below.
#   kubectl create secret generic shardrank-s3 --from-env-file=s3.env    # the AWS_* variables
#   kubectl apply -f deploy/raycluster.yaml
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: shardrank
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      disable-usage-stats: "true"
    template:
      spec:
        securityContext: &pod-security
          runAsNonRoot: true
          runAsUser: 1000
          fsGroup: 1000
          seccompProfile:
            type: RuntimeDefault
        volumes: &volumes
          - name: cache
            emptyDir: {}
        containers:
          - &node
            name: ray
            image: shardrank:0.1.0
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop: [ALL]
            envFrom:
              - secretRef:
                  name: shardrank-s3
            volumeMounts:
              - name: cache
                mountPath: /cache
            resources:
              requests: {cpu: "4", memory: 8Gi}
              limits: {cpu: "4", memory: 8Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        metadata:
          labels:
            app.kubernetes.io/component: shardrank-worker
        spec:
          securityContext: *pod-security
          volumes: *volumes
          containers: [*node]
          # Replicas go to different pods, which helps only if those are on different machines.
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: shardrank-worker
