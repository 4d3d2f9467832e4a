/* The table of which client owns which CDP session, and of the new targets that wait for a client
 * before they run. Thread: the event loop. */
#pragma once
#include "cdp/pipe.h"

#include <sys/queue.h>

struct attachment {
    LIST_ENTRY(attachment) link;
    void *owner;
    char session[CDP_ID_SIZE], parent[CDP_ID_SIZE];
    char target[CDP_ID_SIZE];   /* "" for the browser */
    bool awaited;               /* the target waits until the owner tells it to run */
    char follower[CDP_ID_SIZE]; /* a session of the host, which tells it to run after the owner */
};

struct attachments { /* start one as {.pipe = pipe} */
    struct cdp_pipe *pipe;
    LIST_HEAD(, attachment) list;
};

struct attachment *attachments_add(struct attachments *table, void *owner, const char *session,
                                   const char *parent, const char *target);
/* NULL unless the session is known and belongs to `owner`. A NULL `owner` stands for any. */
struct attachment *attachments_find(struct attachments *table, const void *owner,
                                    const char *session);
/* Forgets a session and those below it, whose detachment Chromium does not always report. */
void attachments_remove(struct attachments *table, const char *session);

/* Asks the browser to detach one session, or every owner's session on `target`. */
void attachments_detach(struct attachments *table, const char *parent, const char *session);
void attachments_evict(struct attachments *table, const char *target);

/* Tells `target` to run in `session`, once no owner is still setting it up. A NULL `target` does
 * not wait. */
void attachments_let_run(struct attachments *table, const char *target, const char *session);
void attachments_let_all_run(struct attachments *table);
/* Records that the owner of `session` has told its target to run. */
void attachments_mark_running(struct attachments *table, const char *session);
