/* What a session's record says about the session. No I/O. */
#pragma once
#include "base/json.h"

#define RECORD_BEING_ERASED "the session is being erased"

bool record_not_found(const char *id, struct error *err); /* returns false */
bool record_check_not_erased(const json_t *record, struct error *err);
/* A session is lost if its node went away before uploading it. */
bool record_check_not_lost(const json_t *record, struct error *err);
bool record_check_sealed(const json_t *record, struct error *err); /* and not erased */

/* What stays of an erased record: that there was a session, and nothing of what happened in it. */
json_t *record_stub(const json_t *record);
/* Orders sessions by their creation, in the same way on every node. It is even, which leaves the
 * next number free for a session that would get the same one. */
int64_t record_rank(const json_t *record);
