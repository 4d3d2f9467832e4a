# A Service alone has one idea of readiness. With /readyz, a full fleet would be out of reach even for
# its running sessions; with /healthz, new sessions would go to full nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vitrine-balancer
spec:
  replicas: 2
  # Time to find the nodes.
  minReadySeconds: 5
  selector:
    matchLabels: { app.kubernetes.io/name: vitrine-balancer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: vitrine-balancer }
    spec:
      # A stopping balancer serves its open sockets for this long.
      terminationGracePeriodSeconds: 900
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10002
        runAsGroup: 10002
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: vitrine-balancer }
      containers:
        - name: haproxy
          image: vitrine-balancer
          args: ['vitrine-{}.vitrine-nodes.$(NAMESPACE).svc.cluster.local:9444', '100']
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - { name: BALANCER_FLEET_CERTIFICATE, value: /etc/fleet/fleet.crt }
          ports:
            - { name: http, containerPort: 9400 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # This reaches a node.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
          livenessProbe:
            httpGet: { path: /balancerz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # It listens until the Service has dropped it.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: certificate, mountPath: /etc/fleet, readOnly: true }
      volumes:
        # Only the public certificate, for TLS to the nodes.
        - name: certificate
          secret:
            secretName: vitrine-keys
            items: [{ key: fleet.crt, path: fleet.crt }]
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: vitrine
spec:
  selector: { app.kubernetes.io/name: vitrine-balancer }
  ports:
    - { name: http, port: 9400 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vitrine-balancer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: vitrine-balancer }
