/* Turns a session's folder into a bag. It works from what is on disk, so a clean end and recovery
 * after a crash are the same code, and a seal that was interrupted can be run again. Blocks. */
#pragma once
#include "base/json.h"

/* Makes everything but the signature, and returns the content of data/session.json. It waits for
 * the host and the recorder to let go of their files, and locks `dir_fd` until that is closed.
 * `request` has:
 *   "session", "policy"   the server's record of the session, and its policy
 *   "saves"               the fields of profile.save entries
 *   "spoolKey"            the key of the archive's spool
 *   "ending"              the fields of the session.end entry, in case the host gave none */
json_t *seal_prepare(int dir_fd, const json_t *request, struct error *err);
