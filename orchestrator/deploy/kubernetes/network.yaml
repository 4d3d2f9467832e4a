# A second fence behind the gate: a node reaches the internet and its fellows, and nothing private.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: vitrine
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: vitrine }
  policyTypes: [Ingress, Egress]
  ingress:
    # Add Prometheus here, since each node has its own /metrics.
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/name, operator: In, values: [vitrine, vitrine-balancer] }
      ports:
        - { port: 9444 }
  egress:
    # Add a rule for each store, proxy, webhook or site that has a private address.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: vitrine-balancer
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: vitrine-balancer }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { vitrine-client: 'true' }
      ports:
        - { port: 9400 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: vitrine-to-nodes-and-dns
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [vitrine, vitrine-balancer] }
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: vitrine }
      ports:
        - { port: 9444 }
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
        # NodeLocal DNSCache runs in the machine's network, where no selector finds it. If yours has
        # another address, or answers at the address of the Service kube-dns, add that here.
        - ipBlock: { cidr: 169.254.20.10/32 }
      ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
