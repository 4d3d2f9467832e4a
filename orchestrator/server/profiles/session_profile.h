/* A session's handle on its profile, from its start until its seal. For a session that writes, the
 * handle is the lease, and takes the host's saves. For one that reads, it keeps the cookies that
 * sites renew. Thread: the event loop. No event fires from inside a call. */
#pragma once
#include "orchestrator/server/profiles/profiles.h"

struct session_profile_events {
    /* A save was made or has failed. The session stores its record with the new result of
     * session_profile_describe, and sends `save` (borrowed) to its host as MESSAGE_SAVED. */
    void (*on_saved)(void *user, json_t *save);
    /* Follows on_saved for a checkpoint. `version` is 0 if there is a `failure`. */
    void (*on_checkpointed)(void *user, int64_t version, const char *failure);
    /* Fires last. The description may have changed again. `loss` is NULL, or a constant sentence
     * which says that the host went before it had saved everything; the session then counts as
     * crashed, and adds the sentence to its ending unless that has it already. */
    void (*on_finished)(void *user, const char *loss);
};

struct session_profile_owner {
    const char *session, *identity;
    const char *key; /* the name of the API key; may be NULL */
    const struct session_profile_events *events;
    void *user;
};

struct session_profile;

/* For a new session, which starts from `version`. Keeps the owner's `events` and `user`. */
struct session_profile *session_profile_new(struct profiles *profiles,
                                            const struct session_profile_owner *owner,
                                            const char *context, bool writes, int64_t version);
/* For a session of an earlier server, or one whose seal failed. `stored` is the "context" of its
 * record, or NULL. At start-up this must be called before the loop runs, or the lease is freed. */
struct session_profile *session_profile_take_up(struct profiles *profiles,
                                                const struct session_profile_owner *owner,
                                                const json_t *stored);
void session_profile_free(struct session_profile *profile); /* in or after on_finished */

/* The session has begun to end, so others wait for its save instead of being refused. */
void session_profile_mark_closing(struct session_profile *profile);
/* Each takes that message from the host, and ignores it from a session that may not send it. */
void session_profile_checkpoint(struct session_profile *profile);
void session_profile_rotated(struct session_profile *profile, const json_t *message);
/* Once, when the host has gone: stores its last save and what sites renewed, removes the handover
 * files, and leads to on_finished. `has_launched` is false if the session ended as launchFailed. */
void session_profile_finish(struct session_profile *profile, bool has_launched);

/* A new "context" for the session's record: {id, persist, version?, savedVersion?,
 * renewedVersion?, offeredIn?, error?}. NULL if it was taken up without one. */
json_t *session_profile_describe(const struct session_profile *profile);
/* The array of saves for the seal, which logs those that the host did not live to log. Borrowed. */
json_t *session_profile_saves(const struct session_profile *profile);
