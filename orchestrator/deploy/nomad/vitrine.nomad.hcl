# A fleet behind HAProxy; docs/fleet.md. Each client needs client.hcl, Vitrine and HAProxy.
# Disable the package's vitrine.service there. From the top of the repository:
#
#   vitrine fleet secrets keys
#   nomad var put nomad/jobs/vitrine/node server_key=@keys/server.key admin_key=@keys/admin.key \
#     aws_access_key_id=@FILE aws_secret_access_key=@FILE
#   nomad var put nomad/jobs/vitrine/balancer fleet_certificate=@keys/fleet.crt
#   nomad job run -var bucket=s3://BUCKET/PREFIX -var uid=$(id -u vitrine) \
#     orchestrator/deploy/nomad/vitrine.nomad.hcl

variable "bucket" {
  description = "s3://BUCKET/PREFIX"
  type        = string
}

variable "endpoint" {
  description = "The URL of a store that is not Amazon's"
  default     = ""
}

variable "region" {
  default = "us-east-1"
}

variable "count" {
  description = "Nodes"
  default     = 3
}

variable "one_per_client" {
  default = true
}

variable "program" {
  description = "Install each version in a folder of its own, and change this to upgrade"
  default     = "/usr/bin/vitrine"
}

variable "user" {
  description = "Whom the nodes run as; empty if Nomad itself is not root"
  default     = "vitrine"
}

variable "uid" {
  description = "That user's number on every client. It alone may read the secrets"
  type        = number
}

variable "settings" {
  description = "Further settings of each node, as JSON; docs/operating.md"
  default     = "{}"
}

variable "drain_seconds" {
  description = "How long a stopping node waits for its sessions"
  default     = 600
}

variable "upload_seconds" {
  description = "How long it then waits for the bucket"
  default     = 240
}

variable "cpu_mhz" {
  default = 8000
}

variable "memory_mb" {
  default = 16384
}

variable "disk_mb" {
  description = "Running sessions, waiting uploads, and fleet.cacheMb"
  default     = 30720
}

variable "balancers" {
  description = "With one, the port is closed while it is replaced, for up to drain_seconds"
  default     = 1
}

variable "port" {
  description = "The fleet's one port, on each client that has a balancer"
  default     = 9400
}

variable "haproxy" {
  default = "/usr/sbin/haproxy"
}

variable "haproxy_user" {
  description = "Empty if Nomad itself is not root"
  default     = "haproxy"
}

variable "certificate" {
  description = "A PEM file on those clients, with the chain and its key, for TLS"
  default     = ""
}

variable "tls_to_nodes" {
  description = "Whether HAProxy encrypts its hop to the nodes, and checks that they are the fleet's"
  default     = true
}

locals {
  given = jsondecode(var.settings)
  settings = merge(local.given, {
    drainSeconds = var.drain_seconds
    fleet        = merge(try(local.given.fleet, {}), { uploadSeconds = var.upload_seconds })
  })

  # A minute is for sealing the sessions that the drain had to end.
  stop_seconds = var.drain_seconds + 60 + var.upload_seconds

  # Two may be listed under one name while one replaces the other, and HAProxy takes a name once.
  servers = <<-END
    {{- range nomadService "vitrine-node" }}
    {{- scratch.MapSet "nodes" (index .Tags 0) (printf "%s:%d" .Address .Port) }}
    {{- end }}
    {{- range $name, $address := scratch.Get "nodes" }}
        server {{ $name }} {{ $address }}
    {{- end }}
  END
}

job "vitrine" {
  constraint {
    attribute = "${meta.vitrine_stop_seconds}"
    operator  = ">="
    value     = local.stop_seconds
  }

  # One at a time, and each new node waits for the old one's drain and then takes over its disk.
  update {
    max_parallel      = 1
    min_healthy_time  = "5s"
    healthy_deadline  = "${local.stop_seconds + 120}s"
    progress_deadline = "${local.stop_seconds + 240}s"
    auto_revert       = true
  }

  group "node" {
    count = var.count

    constraint {
      distinct_hosts = var.one_per_client
    }

    migrate {
      max_parallel     = 1
      healthy_deadline = "${local.stop_seconds + 120}s"
    }

    # Uploads that still wait are on this disk.
    ephemeral_disk {
      size    = var.disk_mb
      sticky  = true
      migrate = true
    }

    # A node does not start without its bucket, and should not lose its disk for that.
    restart {
      attempts = 10
      interval = "1m"
      delay    = "2s"
      mode     = "delay"
    }

    network {
      port "http" {}
    }

    # Not /readyz: a node that is full is healthy. HAProxy asks that itself.
    service {
      provider = "nomad"
      name     = "vitrine-node"
      port     = "http"
      tags     = ["n${NOMAD_ALLOC_INDEX}"]

      check {
        type     = "http"
        path     = "/healthz"
        interval = "5s"
        timeout  = "4s"
      }
    }

    # Time for HAProxy to drop the node before it is told to stop. From then on, the other nodes
    # forward to it.
    shutdown_delay = "6s"

    task "vitrine" {
      driver       = "raw_exec"
      user         = var.user
      kill_signal  = "SIGTERM"
      kill_timeout = "${local.stop_seconds}s"

      config {
        command = var.program
        args = [
          "serve",
          "--listen", "${NOMAD_ADDR_http}",
          "--data", "${NOMAD_ALLOC_DIR}/data/vitrine",
          "--config", "${NOMAD_SECRETS_DIR}/config.json",
        ]
      }

      env {
        VITRINE_NODE     = "n${NOMAD_ALLOC_INDEX}"
        VITRINE_ADDRESS  = "${NOMAD_ADDR_http}"
        VITRINE_BUCKET   = var.bucket
        VITRINE_SECRETS  = "${NOMAD_SECRETS_DIR}"
        AWS_ENDPOINT_URL = var.endpoint
        AWS_REGION       = var.region
      }

      # A changed variable restarts nothing, or it would stop every node at once. Follow it with
      # `nomad job restart -group node vitrine`.
      dynamic "template" {
        for_each = {
          "config.json" = jsonencode(local.settings)
          "server.key"  = "{{ with nomadVar \"nomad/jobs/vitrine/node\" }}{{ .server_key }}{{ end }}"
          "admin.key"   = "{{ with nomadVar \"nomad/jobs/vitrine/node\" }}{{ .admin_key }}{{ end }}"
        }
        content {
          destination = "secrets/${template.key}"
          data        = template.value
          uid         = var.uid
          perms       = "0400"
          change_mode = "noop"
        }
      }

      template {
        destination = "secrets/aws.env"
        env         = true
        perms       = "0400"
        change_mode = "noop"
        data        = <<-END
          {{- with nomadVar "nomad/jobs/vitrine/node" }}
          AWS_ACCESS_KEY_ID={{ .aws_access_key_id.Value | trimSpace | toJSON }}
          AWS_SECRET_ACCESS_KEY={{ .aws_secret_access_key.Value | trimSpace | toJSON }}
          {{- end }}
        END
      }

      resources {
        cpu    = var.cpu_mhz
        memory = var.memory_mb
      }
    }
  }

  group "balancer" {
    count = var.balancers

    network {
      port "http" {
        static = var.port
      }
    }

    service {
      provider = "nomad"
      name     = "vitrine"
      port     = "http"

      check {
        type     = "tcp"
        interval = "5s"
        timeout  = "4s"
      }
    }

    task "haproxy" {
      driver = "raw_exec"
      user   = var.haproxy_user

      # It stops listening, and serves its open sockets for as long as a node would.
      kill_signal  = "SIGUSR1"
      kill_timeout = "${var.drain_seconds}s"

      config {
        command = var.haproxy
        args    = ["-W", "-db", "-f", "${NOMAD_TASK_DIR}/haproxy.cfg"]
      }

      env {
        BALANCER_LISTEN            = "${NOMAD_ADDR_http}"
        BALANCER_CERTIFICATE       = var.certificate
        BALANCER_FLEET_CERTIFICATE = var.tls_to_nodes ? "${NOMAD_TASK_DIR}/fleet.crt" : ""
      }

      dynamic "template" {
        for_each = var.tls_to_nodes ? ["fleet.crt"] : []
        content {
          destination   = "local/${template.value}"
          data          = "{{ with nomadVar \"nomad/jobs/vitrine/balancer\" }}{{ .fleet_certificate }}{{ end }}"
          change_mode   = "signal"
          change_signal = "SIGUSR2"
        }
      }

      template {
        destination   = "local/haproxy.cfg"
        data          = replace(file("orchestrator/deploy/haproxy/haproxy.cfg"), "@NODES@", local.servers)
        change_mode   = "signal"
        change_signal = "SIGUSR2"
        splay         = "0s"

        wait {
          min = "1s"
          max = "4s"
        }
      }

      resources {
        cpu    = 1000
        memory = 1024
      }
    }
  }
}
