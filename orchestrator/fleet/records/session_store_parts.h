/* What the files of the archive share. Nothing else includes it. */
#pragma once
#include "orchestrator/fleet/records/session_store.h"

struct archive {
    /* Apart, so that a long transfer never holds up a session's start or a look-up. */
    struct workers *starts, *asks, *downloads;
    struct session_index *listing;  /* listing.h */
    struct settling *settling;      /* settling.h */
    struct evidence_transfer *bags; /* bags.h */
    struct cache *cache;            /* cache.h */
    struct shipping *shipping;      /* audit_shipping.h */
};
