/* What a process and its descendants take, from /proc. It blocks for about a millisecond. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

struct footprint {
    int64_t cpu_ms;       /* with that of descendants which have ended */
    int64_t memory_bytes; /* anonymous, shared and swapped; not the programs' files */
    int64_t processes, threads;
};

struct footprint footprint_of_process(pid_t pid); /* zeros if it has gone */
struct footprint footprint_of_tree(pid_t pid);
