/* What shared.c, which reads and writes the document, shares with shared_apply.c, which puts it in
 * force. */
#pragma once
#include "orchestrator/s3/signed_document.h"

#include <sys/queue.h>

struct shared {
    struct fleet *fleet;
    struct signed_document document; /* in force, and never changed in place: threads read it too */
    struct workers *reader, *writer;
    struct timer *poll, *release;
    int64_t tried_steady_ms, ended_steady_ms, good_steady_ms; /* when such a check last began */
    struct error failure;       /* of the last check; its kind is 0 if there was none */
    struct error unenforceable; /* likewise, of a policy */
    int64_t endings;            /* how many of the document's have had their effect here */
    STAILQ_HEAD(, catching_up) waiting;
    size_t waiting_count;
};

/* Sets shared->endings from the data folder, or to -1 if this node has never seen the document. */
bool shared_recall(struct shared *shared, struct error *err);
void shared_apply(struct shared *shared);
/* Ends what belongs to keys and identities that have ended, also while this node was down. */
void shared_apply_endings(struct shared *shared);
bool shared_remember(struct shared *shared, struct error *err); /* blocks */
