/* System call filters for Vitrine's own programs that read untrusted data. */
#pragma once
#include "base/error.h"

enum confinement {
    CONFINE_DESCRIPTORS, /* memory, clocks and the descriptors that are open already */
    CONFINE_FILES,       /* also opens and changes files; no sockets, signals or programs */
};

/* For good, and for the calling thread. Every other call then fails with EPERM. */
bool confine_self(enum confinement level, struct error *err);
