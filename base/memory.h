/* Scoped cleanup, and allocation of small objects. */
#pragma once
#include <stdlib.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

static inline void drop_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void drop_memory(void *variable) {
    free(*(void **)variable);
}

#define AUTO_FD __attribute__((cleanup(drop_fd)))
#define AUTO_FREE __attribute__((cleanup(drop_memory)))

/* For sizes that the program has already bounded. These abort when memory runs out: a process that
 * cannot get a few bytes cannot report it either, and recovery after a crash covers that case.
 * Input of unbounded size goes into a `struct bytes`, which refuses instead. */
__attribute__((returns_nonnull)) void *memory_new(size_t size); /* zeroed */
/* Makes room in an array of `count` items for one more, which is zeroed. Returns the array. */
__attribute__((returns_nonnull)) void *memory_extend(void *items, size_t count, size_t item_size);
#define MEMORY_PUSH(items, count) \
    ((items) = memory_extend(items, count, sizeof *(items)), &(items)[(count)++])
__attribute__((returns_nonnull)) char *memory_text(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *memory_format(const char *fmt, ...);
