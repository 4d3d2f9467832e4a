/* What a session has saved of its profile, for its record and its action log. The server makes the
 * saves, so it tells the host of each, and gives the seal all of them, in case the host did not
 * live to log one. Only saves_find does I/O. */
#pragma once
#include "base/text.h"
#include "profiles/profile_folder.h"

enum save_reason { SAVE_CHECKPOINT, SAVE_SESSION_END, SAVE_RENEWAL, SAVE_OFFER };

struct saves {
    char context[TEXT_NAME_SIZE]; /* "" if the session's record names none */
    bool persist;
    int64_t start_version, saved_version, renewed_version; /* 0 for none */
    char offered_in[TEXT_NAME_SIZE];
    json_t *error; /* a string, or NULL */
    json_t *list;  /* the fields of each profile.save entry, oldest first */
};

void saves_init(struct saves *saves, const char *context, bool persist, int64_t start_version);
void saves_init_stored(struct saves *saves, const json_t *stored); /* what saves_describe gave */
void saves_clear(struct saves *saves);
json_t *saves_describe(const struct saves *saves); /* NULL without a context */

void saves_set_error(struct saves *saves, const char *message);
/* Without a `failure` it has a `version`. Returns the list's new entry, which is borrowed. */
json_t *saves_add(struct saves *saves, enum save_reason reason, int64_t version,
                  const char *failure);

/* What a version's version.json is to say of the save that makes it. */
json_t *saves_version_note(enum save_reason reason, const char *session);

/* The notes of the versions that `session` made, in its context and among that context's offers,
 * oldest first. A server that was killed may have left no other trace of them. The last save is not
 * among them: *last_version is its version, or 0. Blocks; for any thread. */
json_t *saves_find(const struct profile_folder *folder, const char *session, int64_t *last_version);
/* Adds those that the list lacks, and the failure of an offer that the record has. */
void saves_recover(struct saves *saves, const json_t *found);
