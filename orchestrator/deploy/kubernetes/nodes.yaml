# A StatefulSet, because a node's name belongs to its disk: uploads wait there, and sessions that a
# crash ended are sealed from there. A Deployment would lose both with each pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: vitrine
spec:
  # No replicas: the autoscaler owns that number.
  serviceName: vitrine-nodes
  podManagementPolicy: Parallel
  minReadySeconds: 5
  # A node that could not upload everything needs its disk again.
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Retain, whenScaled: Retain }
  selector:
    matchLabels: { app.kubernetes.io/name: vitrine }
  template:
    metadata:
      labels: { app.kubernetes.io/name: vitrine }
    spec:
      # drainSeconds and fleet.uploadSeconds of config.json, and a minute for sealing.
      terminationGracePeriodSeconds: 900
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: vitrine }
      containers:
        - name: vitrine
          image: vitrine
          args: [serve, --listen, '0.0.0.0:9444', --config, /etc/fleet/settings/config.json]
          ports:
            - { name: http, containerPort: 9444 }
          envFrom:
            - configMapRef: { name: vitrine-bucket }
            - secretRef: { name: vitrine-store }
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - { name: VITRINE_NODE, value: n$(POD_INDEX) }
            - { name: VITRINE_ADDRESS, value: '$(POD_IP):9444' }
            - { name: VITRINE_SECRETS, value: /etc/fleet/keys }
            # Below the volume's top, which fsGroup opens to the group.
            - { name: VITRINE_DATA, value: /var/lib/vitrine/node }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            # The three exceptions. The browser runs under Vitrine's own seccomp filter.
            # The runtime's default filter refuses unshare, mount and pivot_root.
            seccompProfile: { type: Unconfined }
            # Its default profile refuses mount. Ubuntu restricts an unconfined container, so
            # machines that run it need ../kubernetes-confined.
            appArmorProfile: { type: Unconfined }
            # Where a part of /proc is covered, the kernel lets no sandbox mount its own.
            procMount: Unmasked
          # A node listens only once it has reached the bucket and started a browser in a sandbox.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          # Not /readyz, which the balancer asks itself. A full node that counted as unready would
          # hold up rolling updates and evictions.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
          # Patient, since a restart ends every session in the pod.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 12
          # When memory runs out, the kubelet has the kernel kill the whole container. So the server
          # ends its largest browser just short of the limit, and the equal request makes sure that
          # the machine has that much.
          resources:
            requests: { cpu: '4', memory: 12Gi }
            limits: { memory: 12Gi }
          volumeMounts:
            - { name: data, mountPath: /var/lib/vitrine }
            - { name: keys, mountPath: /etc/fleet/keys, readOnly: true }
            - { name: settings, mountPath: /etc/fleet/settings, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: keys
          secret: { secretName: vitrine-keys, defaultMode: 0440 }
        - name: settings
          configMap: { name: vitrine-settings }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 30Gi }
---
# Gives each node a name in the DNS, which lasts through its drain.
apiVersion: v1
kind: Service
metadata:
  name: vitrine-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: vitrine }
  ports:
    - { name: http, port: 9444 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vitrine
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: vitrine }
---
# Idle sessions can fill a node without moving either figure. With an adapter for Prometheus, add
# vitrine_sessions as a Pods metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: vitrine
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: vitrine }
  minReplicas: 3
  # The balancer looks for as many as its last argument says.
  maxReplicas: 100
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
    - type: Resource
      resource:
        name: memory
        target: { type: Utilization, averageUtilization: 70 }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - { type: Pods, value: 1, periodSeconds: 300 }
