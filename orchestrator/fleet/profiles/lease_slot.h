/* A slot is one profile that this node is busy with, and a claim is one user's lease on it. The
 * lease in the bucket belongs to the node. The slot keeps it while a claim that writes, a running
 * writer or an unsent version needs it, and never has to renew it. A slot runs one job at a time,
 * and frees itself once it has no claim and no lease. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/profiles/bucket_lease.h"

#include <sys/queue.h>

enum claim_stage { CLAIM_WAITING, CLAIM_READY, CLAIM_FAILED, CLAIM_SENDING, CLAIM_HELD };

struct claim {
    struct profile_lease lease;
    TAILQ_ENTRY(claim) link;
    struct slot *slot;
    enum claim_stage stage;
    struct profile_writer writer; /* if CLAIM_HELD */
    int64_t generation, asked_steady_ms;
    int64_t due_steady_ms; /* of its next read of the head, or when CLAIM_SENDING, of its answer */
    int64_t after_job;     /* it needs a head that a later job has read */
    int64_t epoch;         /* the slot's, when the claim became CLAIM_READY */
    int64_t commit;        /* its number among the slot's commits */
    done_fn *on_done;
    void *user;
};

struct slot {
    LIST_ENTRY(slot) link;
    struct slots *slots;
    struct bucket_lease lease;    /* while a job runs, the loop only reads its `place` */
    char token[LEASE_TOKEN_SIZE]; /* the lease's, as the last job left it */
    TAILQ_HEAD(, claim) claims;
    struct timer *step;
    bool is_busy, must_evict;
    int64_t jobs, head_job; /* how many have begun, and which one last read the head */
    int64_t epoch;          /* rises when what CLAIM_READY claims were told stops being true */
    int64_t commits, commits_sent;
    int64_t retry_ms, retry_steady_ms;
};

struct slots { /* all of a node's, and what they share */
    struct profile_store *store;
    const struct node *node;
    struct peers *peers;
    const struct config_store *config;
    struct workers *requests, *transfers; /* apart, so that large files do not hold up a start */
    struct purges *purges;
    int markers_fd;
    LIST_HEAD(, slot) list;
};

/* Where the profile is in the bucket, given how often its identity has been deleted so far. */
struct profile_place slots_place(const struct slots *slots, const struct profile_folder *folder);

struct slot *slot_new(struct slots *slots, const struct bucket_lease *lease);
/* Has the slot work out its next step, on the loop's next turn. Call it after each change. */
void slot_wake(struct slot *slot);
bool slot_is_outdated(const struct slot *slot); /* its identity has been deleted */
bool slot_owes_bucket(const struct slot *slot);
bool slot_check_held(const struct slot *slot, struct error *err); /* the node has the lease */

/* As `erase` and `release` in profile_store.h, but the first leaves the offers alone. */
void claim_erase(struct profile_lease *lease, done_fn *on_done, void *user);
void claim_release(struct profile_lease *lease);
