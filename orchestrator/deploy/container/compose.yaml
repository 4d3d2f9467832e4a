# One Vitrine server; docs/containers.md. Load the AppArmor profile beside this file, and then:
#   docker compose -f orchestrator/deploy/container/compose.yaml up -d
name: vitrine
services:
  vitrine:
    image: vitrine
    pull_policy: never
    build:
      context: ../../..
      dockerfile: orchestrator/deploy/Dockerfile
    ports: ['127.0.0.1:9444:9444']
    volumes: ['data:/var/lib/vitrine']
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges
      - seccomp=seccomp.json
      # Remove this line on a machine without AppArmor.
      - apparmor=vitrine-container
      # Where a part of /proc is covered, the kernel lets no sandbox mount its own.
      - systempaths=unconfined
    # The kernel counts threads, and podman's default of 2048 is too few for 32 sessions.
    pids_limit: 32768
    # Time for drainSeconds, and for sealing.
    stop_grace_period: 2m
    restart: unless-stopped
volumes:
  data:
