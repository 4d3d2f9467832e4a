/* What the audit log says of the present, for making a catalog from files. Blocks. */
#pragma once
#include "recorder/action_log.h"

/* Each map holds the latest entry that still stands. */
struct history {
    json_t *seals, *erasures;  /* by session */
    json_t *holds;             /* by session: all that stand, as in holds.h */
    json_t *stamps;            /* by session, as in stamping.h */
    json_t *policies;          /* by identity */
    json_t *secrets;           /* by identity, then by name */
    json_t *keys;              /* by name, revoked ones too */
    struct action_chain chain; /* up to the last whole line */
};

/* Reads the log of the data folder at `path`. Fails unless every entry is chained and signed. */
bool history_read(struct history *history, const char *path, struct error *err);
void history_clear(struct history *history); /* also after a failure */
#define AUTO_HISTORY __attribute__((cleanup(history_clear)))
