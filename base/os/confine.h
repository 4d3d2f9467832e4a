/* Confinement for Vitrine's own programs that read untrusted data. Each is permanent. Call it while
 * the process has one thread; later threads inherit it. Other system calls fail with EPERM. */
#pragma once
#include "base/error.h"

#include <stddef.h>

enum confinement {
    CONFINE_DESCRIPTORS, /* memory, clocks and the descriptors that are open already */
    CONFINE_FILES,       /* also opens and changes files; no sockets, signals or programs */
};

bool confine_self(enum confinement level, struct error *err);

/* CONFINE_FILES in `folders` (see landlock.h), with threads and IP sockets. It can signal itself,
 * the children that it has now, and the process of `pidfd` (or -1), which can no longer be closed.
 */
bool confine_with_network(const int *folders, size_t count, int pidfd, struct error *err);
