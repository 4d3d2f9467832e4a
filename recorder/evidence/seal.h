/* Turns a session's folder into a bag. It works from what is on disk, so a clean end and recovery
 * after a crash are the same code, and a seal that was interrupted can be run again. Blocks. */
#pragma once
#include "base/json.h"
#include "recorder/log/minisign.h"

/* Everything but the signature. `request` has the server's "session" record and its "policy", as
 * "saves" the fields of profile.save entries, and as "ending" those of the session.end entry to add
 * if the host gave none. Waits for the host
 * and the recorder to let go of their files. Locks `dir_fd` until it is closed. Returns the content
 * of data/session.json. */
json_t *seal_prepare(int dir_fd, const json_t *request, struct error *err);

/* Signs the tag manifest, which is all that the holder of the key reads. */
bool seal_sign(int dir_fd, const char *id, const struct minisign_secret *key,
               struct digest *signed_hash, struct error *err);
