/* What a node makes of a head's "lease" that another node holds. No I/O. */
#pragma once
#include "orchestrator/store/profile_store.h"

/* The news that a writer is closing takes a write and a read to get here. */
#define LEASE_WRITER_GRACE_MS 1500
#define LEASE_READER_GRACE_MS 300
/* For a lease without a session: that of an import, or of a session which is yet to be made. */
#define LEASE_NAMELESS_LIMIT_MS 10000

/* `foreign` is that lease, or NULL. */
bool lease_is_worth_waiting(const json_t *foreign, struct profile_access access, int64_t waited_ms);
/* The bucket sends no events, so a node that waits reads the head again after this pause. */
int64_t lease_pause_ms(int64_t waited_ms);

/* Fails if `foreign` stands in the way, or if `head` lacks the context or the version. */
bool lease_check_access(const struct profile_folder *folder, const json_t *head,
                        const json_t *foreign, struct profile_access access, struct error *err);
