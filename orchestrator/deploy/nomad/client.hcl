# Add this to the configuration of each Nomad client that is to run nodes or the balancer.

client {
  # Nomad cuts a job's kill_timeout down to this without a word, and its default is 30 s. The job
  # goes only to clients whose meta promises enough, so keep the two equal.
  max_kill_timeout = "3600s"
  meta {
    vitrine_stop_seconds = "3600"
  }
}

# Vitrine makes its own sandboxes. The exec and docker drivers cover parts of /proc, and the kernel
# then lets no sandbox mount its own.
plugin "raw_exec" {
  config {
    enabled = true
  }
}
