/* What the files of the archive share. Nothing else includes it. */
#pragma once
#include "orchestrator/fleet/archive.h"

struct archive {
    /* Apart, so that a long transfer never holds up a session's start or a look-up. */
    struct workers *starts, *asks, *downloads;
    struct listing *listing;   /* listing.h */
    struct settling *settling; /* settling.h */
    struct bags *bags;         /* bags.h */
    struct cache *cache;       /* cache.h */
    struct shipping *shipping; /* audit_shipping.h */
};
