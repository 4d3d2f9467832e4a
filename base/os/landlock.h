/* Landlock: the kernel's limit on which files a process can open, whoever its user is. */
#pragma once
#include "base/error.h"

#include <stddef.h>

int landlock_version(void); /* 0 if the kernel has none, and -1 with errno if it will not say */

/* Restricts the process permanently. Call it while there is one thread. The process keeps what lies
 * below `folders`, of which -1 is skipped, and can read /proc and the system's libraries,
 * authorities and name settings. What in /proc needs the right to trace is closed too. A kernel
 * without Landlock restricts nothing. */
bool landlock_restrict(const int *folders, size_t count, bool writable, struct error *err);
