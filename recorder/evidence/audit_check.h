/* Checks a data folder against its audit log. Blocks, and reads every sealed session whole. */
#pragma once
#include "base/json.h"
#include "recorder/evidence/trust.h"

#define AUDIT_LOG "audit.jsonl"
#define AUDIT_SESSIONS "sessions"

/* Returns {"ok", "entries", "head", "sessions", "erased", "problems": [{file, problem}]}.
 * `known_head` may be NULL, or a head from an earlier check, which the log must still contain.
 * "headLost" is {entry, time} if the server once started without the head that it had kept.
 * On a node of a fleet, "inBucket" counts the sessions that it uploaded and no longer has. */
json_t *audit_check(const char *data_folder, const struct trust *trust, const char *known_head,
                    struct error *err);
/* The same for another node's log alone, which may have a `problem` already. No session is looked
 * at; "notUploaded" counts those that it sealed, and neither uploaded nor erased. */
json_t *audit_check_copy(int log_fd, const struct trust *trust, const char *known_head,
                         const char *problem);
