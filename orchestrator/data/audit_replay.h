/* What the audit log says of the present, for making a catalog from files. Blocks. */
#pragma once
#include "recorder/log/action_log.h"

/* Each map holds the latest entry that still stands. */
struct audit_replay {
    json_t *seals, *erasures, *reviews; /* by session */
    json_t *holds;                      /* by session: all that stand, as in holds.h */
    json_t *stamps;                     /* by session, as in store/session_store.h */
    json_t *policies, *pauses;          /* by identity */
    json_t *secrets;                    /* by identity, then by name */
    json_t *keys;                       /* by name, revoked ones too */
    struct action_chain chain;          /* up to the last whole line */
};

/* Reads the log of the data folder at `path`. Fails unless every entry is chained and signed. */
bool audit_replay_read(struct audit_replay *history, const char *path, struct error *err);
void audit_replay_clear(struct audit_replay *history); /* also after a failure */
#define AUTO_HISTORY __attribute__((cleanup(audit_replay_clear)))
