# The fleet of ../kubernetes, under the seccomp and AppArmor profiles of ../container. Machines that
# run Ubuntu 24.04 or later need this. Install both profiles on each machine first, as
# docs/containers.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../kubernetes
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: vitrine
      spec:
        template:
          spec:
            containers:
              - name: vitrine
                securityContext:
                  seccompProfile: { type: Localhost, localhostProfile: vitrine.json }
                  appArmorProfile: { type: Localhost, localhostProfile: vitrine-container }
