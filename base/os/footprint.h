/* Reads from /proc what a process and its descendants use. It blocks for about a millisecond. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

#define FOOTPRINT_MAX_PIDS 64

struct footprint {
    int64_t cpu_ms;       /* with that of descendants which have ended */
    int64_t memory_bytes; /* anonymous, shared and swapped; not the programs' files */
    int64_t shared_bytes; /* the part of that which is shared, once for each process that maps it */
    int64_t processes, threads;
    pid_t pids[FOOTPRINT_MAX_PIDS]; /* of a tree's first processes */
};

struct footprint footprint_of_process(pid_t pid); /* zeros if it has gone */
struct footprint footprint_of_tree(pid_t pid);
int64_t footprint_of_machine(void); /* its anonymous and shared bytes; this takes microseconds */
