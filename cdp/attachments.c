#include "cdp/attachments.h"

#include "base/memory.h"
#include "base/text.h"

struct attachment *attachments_add(struct attachments *table, void *owner, const char *session,
                                   const char *parent, const char *target) {
    struct attachment *attachment = memory_new(sizeof *attachment);
    attachment->owner = owner;
    TEXT_SET(attachment->session, session);
    TEXT_SET(attachment->parent, parent);
    TEXT_SET(attachment->target, target);
    LIST_INSERT_HEAD(&table->list, attachment, link);
    return attachment;
}

struct attachment *attachments_find(struct attachments *table, const void *owner,
                                    const char *session) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &table->list, link)
        if (strcmp(attachment->session, session) == 0)
            return !owner || attachment->owner == owner ? attachment : NULL;
    return NULL;
}

void attachments_let_run(struct attachments *table, const char *target, const char *session) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &table->list, link) {
        if (attachment->awaited && !attachment->follower[0] &&
            text_equals(attachment->target, target)) {
            TEXT_SET(attachment->follower, session);
            return;
        }
    }
    cdp_call(table->pipe, session, "Runtime.runIfWaitingForDebugger", NULL, NULL, NULL);
}

static void stop_awaiting(struct attachments *table, struct attachment *attachment) {
    if (attachment->awaited && attachment->follower[0])
        attachments_let_run(table, attachment->target, attachment->follower);
    attachment->awaited = false;
}

void attachments_mark_running(struct attachments *table, const char *session) {
    struct attachment *attachment = attachments_find(table, NULL, session);
    if (attachment)
        stop_awaiting(table, attachment);
}

void attachments_let_all_run(struct attachments *table) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &table->list, link) {
        if (attachment->target[0])
            attachments_let_run(table, NULL, attachment->session);
        stop_awaiting(table, attachment);
    }
}

static struct attachment *find_child(struct attachments *table, const char *parent) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &table->list, link)
        if (strcmp(attachment->parent, parent) == 0)
            break;
    return attachment;
}

void attachments_remove(struct attachments *table, const char *session) {
    struct attachment *gone = attachments_find(table, NULL, session);
    if (!gone)
        return;
    LIST_REMOVE(gone, link);
    stop_awaiting(table, gone);
    for (struct attachment *child; (child = find_child(table, gone->session));)
        attachments_remove(table, child->session);
    cdp_pipe_abandon(table->pipe, gone->session);
    free(gone);
}

void attachments_detach(struct attachments *table, const char *parent, const char *session) {
    cdp_call(table->pipe, parent, "Target.detachFromTarget",
             json_pack("{ss}", "sessionId", session), NULL, NULL);
}

void attachments_evict(struct attachments *table, const char *target) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &table->list, link)
        if (text_equals(attachment->target, target))
            attachments_detach(table, attachment->parent, attachment->session);
}
