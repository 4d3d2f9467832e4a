/* Brings one session's document, its files in the bucket and its folder here into agreement, in two
 * steps. Each step blocks, is for any thread but the loop, and can be run again after a crash. */
#pragma once
#include "base/text.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/fleet/records/evidence_transfer.h"

enum session_act_kind {
    SESSION_ACT_NONE,
    SESSION_ACT_HOLD,
    SESSION_ACT_UNHOLD,
    SESSION_ACT_REVIEW,
    SESSION_ACT_STAMP,
    SESSION_ACT_ERASE,
};

/* A change that the session's document decides, because two nodes may attempt opposite ones. */
struct session_act {
    enum session_act_kind kind;
    json_t
        *value; /* the hold, the review, the late timestamp, or the erasure's {reason, key, time} */
    json_t *stub; /* for an erasure: what stays of the record */
};

/* These copy their arguments. */
struct session_act session_act_of(enum session_act_kind kind, const json_t *value);
struct session_act session_act_erase(const json_t *record, const json_t *why);
void session_act_clear(struct session_act *act);

/* The caller sets the first five fields. */
struct session_sync {
    struct session_index *index;
    struct evidence_transfer *transfer;
    const struct audit_log *audit;
    char id[TEXT_NAME_SIZE];
    struct session_act act;

    struct signed_document document;
    json_t *row;     /* of the catalog */
    json_t *upload;  /* {files, seal}, if the first step uploaded the folder */
    bool is_decided; /* the act is in the document */
    bool erases;     /* the second step will erase the session */
    bool adopts;     /* the second step will make its folder a copy that may be dropped */
};

/* The first step decides the act, uploads a sealed folder, and writes the document. */
bool session_sync_write(struct session_sync *sync, struct error *err);
/* The second locks, frees or erases the files. The caller has written that to the audit log. */
bool session_sync_carry_out(struct session_sync *sync, struct error *err);
void session_sync_clear(struct session_sync *sync);
