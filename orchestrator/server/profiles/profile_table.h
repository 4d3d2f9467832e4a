/* Who on this server uses which profile, and who must wait for whom. Only one session at a time may
 * write a profile. No I/O. Thread: the event loop. */
#pragma once
#include "orchestrator/store/profile_store.h"

#include <sys/queue.h>

/* A client may ask for its next session before the host has heard that it left the last. */
#define PROFILE_WRITER_GRACE_MS 300
#define PROFILE_RENEWAL_LIMIT_MS 2000
#define PROFILE_NO_DEADLINE INT64_MAX

/* A session or an edit. Its owner embeds it, and calls profile_table_changed after each change. */
struct profile_use {
    LIST_ENTRY(profile_use) link;
    struct profile_folder folder; /* with the context "", every profile of the identity */
    bool is_deleted;              /* its identity was */

    struct profile_writer session; /* of any session, also one that only reads */
    bool is_writer;                /* from the session's start until its last save is stored */
    struct profile_lease *held;    /* a writer's, until its last save is on the disk */
    bool expects_token;            /* a site may replace a token that the session started with */
    bool is_renewing;              /* the session is storing such a token */
    struct renewals *renewals;     /* where other sessions leave their tokens with a writer */

    bool has_edit_lease; /* an edit that may yet make a version */
    bool is_changing;    /* an edit that is changing the folder */
    bool is_deletion;    /* an edit that concerns the profile's offers too */
};

struct profile_table { /* starts zeroed */
    LIST_HEAD(, profile_use) uses;
    LIST_HEAD(, profile_wait) waits;
};

void profile_table_add(struct profile_table *table, struct profile_use *use);
void profile_table_remove(struct profile_table *table, struct profile_use *use);
void profile_table_changed(struct profile_table *table, const struct profile_use *use);
/* Marks every use of the identity as deleted, and takes the lease from its writers. */
void profile_table_delete_identity(struct profile_table *table, const char *identity);
void profile_use_release(struct profile_use *use); /* its held lease, if it has one */

struct profile_use *profile_table_writer(const struct profile_table *table,
                                         const struct profile_folder *folder);

enum profile_intent { PROFILE_INTENT_READ, PROFILE_INTENT_WRITE, PROFILE_INTENT_DELETE };

/* How long a session or a deletion should wait in all, as things stand: 0, a limit in milliseconds,
 * or PROFILE_NO_DEADLINE. */
int64_t profile_table_wait_limit_ms(const struct profile_table *table,
                                    const struct profile_folder *folder,
                                    enum profile_intent intent);

/* Its limits count from this call. `on_over` fires once for each profile_wait_begin that is true.
 */
struct profile_wait *profile_wait_new(uv_loop_t *loop, struct profile_table *table,
                                      done_fn *on_over, void *user);
/* False if there is nothing to wait for. */
bool profile_wait_begin(struct profile_wait *wait, const struct profile_folder *folder,
                        enum profile_intent intent);
void profile_wait_free(struct profile_wait *wait); /* at any time; accepts NULL */
