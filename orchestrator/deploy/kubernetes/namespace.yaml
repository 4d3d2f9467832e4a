apiVersion: v1
kind: Namespace
metadata:
  name: vitrine
  labels:
    # No stricter level admits the three exceptions in nodes.yaml. No pod here is privileged.
    pod-security.kubernetes.io/enforce: privileged
