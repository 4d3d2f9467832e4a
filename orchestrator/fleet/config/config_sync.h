/* Keys, identities, secrets, extensions and sign-outs, which every node reads each second from one
 * document, settings.json (shared_edits.h). It fills the same maps of the server as the catalog
 * does on one that stands alone. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/store/config_edits.h"

#define CONFIG_SYNC_FRESH_MS 5000 /* from the beginning of a good check, for admitting */
#define CONFIG_SYNC_MAX_CHANGES 64
#define CONFIG_SYNC_MAX_WAITING 256
#define CONFIG_SYNC_WAIT_MS 2000

bool config_sync_open(struct fleet *fleet,
                      struct error *err); /* once the audit log is open; blocks */
bool config_sync_start(struct fleet *fleet, struct error *err); /* blocks */
bool config_sync_may_admit(const struct fleet *fleet, struct error *err);

const json_t *config_sync_content(const struct fleet *fleet); /* valid until the loop goes on */
/* How often an identity of that name has been deleted. When identities_end runs, it has risen. */
int64_t config_sync_generation(const struct fleet *fleet, const char *identity);

/* Takes `change`. Without a failure it is in the bucket, and in force here. A full queue is refused
 * from inside this call. */
void config_sync_change(struct fleet *fleet, shared_edit_fn *edit, json_t *change,
                        void (*on_done)(void *user, const struct error *failure), void *user);
size_t config_sync_changes_waiting(const struct fleet *fleet);

/* Fires once a check that began after this call has ended and its packages are fetched, or after
 * CONFIG_SYNC_WAIT_MS. False, and it never fires, if the bucket is away or too many wait. */
bool config_sync_catch_up(struct fleet *fleet, void (*on_done)(void *user), void *user);
