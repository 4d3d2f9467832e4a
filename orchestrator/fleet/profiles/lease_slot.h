/* Private to leases.c and lease_slot.c. A slot is a profile that this node is busy with. It runs
 * one job at a time, and all that it does begins in slot_step. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/profiles/leases.h"
#include "orchestrator/fleet/profiles/profile_lease.h"

enum claim_stage { CLAIM_WAITING, CLAIM_READY, CLAIM_FAILED, CLAIM_SENDING };

struct claim {
    TAILQ_ENTRY(claim) link;
    struct slot *slot;
    struct profile_wish wish;
    enum claim_stage stage;
    int64_t generation, asked_steady_ms;
    int64_t due_steady_ms; /* of its next look, or when sending, of its answer */
    int64_t after_job;     /* it needs a head that a later job has read */
    int64_t epoch, made;   /* the slot's, when it was ready and when it was sent */
    void (*on_event)(void *user, const struct error *failure);
    void *user;
};

struct slot {
    LIST_ENTRY(slot) link;
    struct leases *leases;
    struct profile_lease holding; /* while busy, the job's, but for reading `place` */
    char token[25];               /* as of the last job */
    TAILQ_HEAD(, claim) claims;
    struct timer *step;
    bool busy, evict;
    int64_t jobs, head_job;         /* how many have begun, and which one read the head */
    int64_t epoch;                  /* rises when what ready claims were told stops being true */
    int64_t made, sent;             /* counts of commits */
    char finished[SESSION_ID_SIZE]; /* a live writer that has made its last */
    int64_t retry_ms, retry_steady_ms;
};

struct leases {
    struct fleet *fleet;
    struct workers *requests, *transfers; /* so that large files do not hold up a start */
    struct purges *purges;
    struct timer *sweep;
    int markers_fd;
    size_t removals; /* deleted identities whose purge is not on the disk yet */
    LIST_HEAD(, slot) slots;
};

struct slot *slot_new(struct leases *leases, const struct profile_lease *holding);
void slot_wake(struct slot *slot);
bool slot_is_outdated(const struct slot *slot); /* its identity has been deleted */
bool slot_has_unsent(const struct slot *slot);
void slot_erase(struct slot *slot, struct claim *claim);
