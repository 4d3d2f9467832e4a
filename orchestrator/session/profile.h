/* Restores the sites' storage before the browser starts, and saves the profile at a checkpoint and
 * at the end. The server makes a version of what is saved here (handover.h). */
#pragma once
#include "orchestrator/session/session.h"

struct profile *profile_new(struct session *session);
void profile_free(struct profile *profile);

/* Fills the sandbox's profile folder; `on_done` fires once, never from inside this call. */
void profile_restore(struct profile *profile,
                     void (*on_done)(void *session, const struct error *failure));
bool profile_is_written(const struct profile *profile);   /* the session ran, and holds the lease */
bool profile_may_be_saved(const struct profile *profile); /* also a reader's, by a renewal */
/* The fields of a profile.save entry, for a save that the server has made or failed to make. */
void profile_log_save(struct profile *profile, const json_t *save);

void profile_checkpoint(struct profile *profile, struct cdp_ticket *ticket);
void profile_checkpointed(struct profile *profile, const json_t *note); /* the server's answer */
/* Once the browser has gone, however it went. The session's end waits for it. */
void profile_save(struct profile *profile);
