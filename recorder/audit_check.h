/* Holds a data folder against its audit log. Blocks, and reads every sealed session whole. */
#pragma once
#include "base/json.h"
#include "recorder/trust.h"

#define AUDIT_LOG "audit.jsonl"
#define AUDIT_SESSIONS "sessions"

/* Returns {"ok", "entries", "head", "sessions", "erased", "problems": [{file, problem}]}.
 * `known_head` may be NULL, or a head from an earlier check, which the log must still contain. */
json_t *audit_check(const char *data_folder, const struct trust *trust, const char *known_head,
                    struct error *err);
