/* Writes the session's spool (recorder/archive/spool.h) within the policy's limits. An eighth of
 * limits.archiveMb is kept for the first kilobytes of whatever is sent or run, so that large
 * downloads cannot crowd those out. A write that fails ends the session. */
#pragma once
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"
#include "recorder/archive/spool.h"

struct spooler;
extern const struct part spooler_part;

struct spooler *spooler_new(struct session *session);

/* Both are false until the part has started. */
bool spooler_keeps_sent(const struct spooler *spooler);
bool spooler_keeps_all(const struct spooler *spooler);
const char *spooler_seed(const struct spooler *spooler); /* for Math.random, in hexadecimal */

/* Each of these takes `fields`. False means that the act must not happen; content that is left out
 * for a limit is no failure. */

/* For something that was sent or run. It is cut if need be, and then gets "cut". */
bool spooler_add_sent(struct spooler *spooler, enum spool_kind kind, json_t *fields,
                      struct span payload);
/* For what was received. `kept` counts the bytes of this body so far. Returns NULL, or the reason
 * for which no more of it is taken. */
const char *spooler_add_received(struct spooler *spooler, enum spool_kind kind, json_t *fields,
                                 struct span payload, int64_t *kept);
/* For what has to be masked. It is written even past the limit. */
void spooler_add_sensitive(struct spooler *spooler, enum spool_kind kind, json_t *fields);

/* CDP's object of headers, as the list that the spool has. */
json_t *spooler_headers(const json_t *headers);
