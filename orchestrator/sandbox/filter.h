/* The seccomp filter for everything inside a sandbox. Chromium's own, far narrower filters go on
 * top of it, so it leaves what they need (nested user namespaces, chroot, seccomp) and takes away
 * the parts of the kernel that no browser uses. */
#pragma once
#include "base/error.h"

int filter_export(struct error *err); /* a descriptor for bubblewrap's --seccomp, or -1 */
