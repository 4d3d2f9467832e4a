/* What vitrine-vm, outside a guest, and vitrine-guest, inside it, agree on. */
#pragma once
#include "orchestrator/sandbox/inside/layout.h"

/* The files of the initramfs. The lists are strings that each end with a NUL. */
#define GUEST_FILTER "filter"
#define GUEST_ARGUMENTS "arguments" /* the browser's user, and then its command line */
#define GUEST_ENVIRONMENT "environment"
#define GUEST_MODULES "modules" /* the names of the files to load, in order */

/* The numbers of the virtio-serial ports. */
enum guest_port { GUEST_PORT_CDP = 1, GUEST_PORT_GATE, GUEST_PORT_REPORTS };

/* Each of these folders is shared by 9p, with its path as its tag. */
#define GUEST_WRITABLE_FOLDERS \
    { SANDBOX_PROFILE, SANDBOX_DOWNLOADS, SANDBOX_TMP, SANDBOX_EXTENSIONS }
