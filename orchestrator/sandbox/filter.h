/* The seccomp filter for everything inside a sandbox. Chromium's own, far narrower filters go on
 * top of it, so it leaves what they need (nested user namespaces, chroot, seccomp) and takes away
 * the parts of the kernel that no browser uses. */
#pragma once
#include "base/error.h"

#include <stdint.h>

int filter_export(struct error *err);    /* a descriptor for inside/supervisor.h, or -1 */
bool filter_refuses(const char *call);   /* whatever its arguments */
char *filter_call_name(uint32_t number); /* the caller frees it; NULL if there is no such call */
