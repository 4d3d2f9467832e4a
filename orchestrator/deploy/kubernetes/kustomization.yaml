# A fleet behind HAProxy; docs/containers.md. It needs Kubernetes 1.33, and machines on which pods can
# have user namespaces. Name your images and your bucket below, and then:
#
#   kubectl apply -k orchestrator/deploy/kubernetes
#   vitrine fleet secrets keys
#   kubectl -n vitrine create secret generic vitrine-keys --from-file=keys
#   kubectl -n vitrine create secret generic vitrine-store --from-env-file=FILE
#   kubectl label namespace AGENTS vitrine-client=true
#
# FILE sets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Agents use http://vitrine.vitrine:9400.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vitrine
resources:
  - namespace.yaml
  - nodes.yaml
  - balancer.yaml
  - network.yaml

images:
  - name: vitrine
    newName: vitrine
  - name: vitrine-balancer
    newName: vitrine-balancer

# Their names change with their contents, so a change rolls through the nodes.
configMapGenerator:
  - name: vitrine-bucket
    literals:
      - VITRINE_BUCKET=s3://BUCKET/PREFIX
      - AWS_REGION=us-east-1
      # For a store that is not Amazon's. If its address is private, see network.yaml.
      # - AWS_ENDPOINT_URL=https://s3.example.com
  - name: vitrine-settings
    files:
      - config.json
