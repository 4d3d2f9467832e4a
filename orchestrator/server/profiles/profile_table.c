#include "orchestrator/server/profiles/profile_table.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

struct profile_wait {
    LIST_ENTRY(profile_wait) link;
    struct profile_table *table;
    struct profile_folder folder;
    enum profile_intent intent;
    int64_t asked_steady_ms;
    bool is_waiting;
    struct timer *timer; /* runs out at the deadline, or at once after a change */
    done_fn *on_over;
    void *user;
};

void profile_table_add(struct profile_table *table, struct profile_use *use) {
    LIST_INSERT_HEAD(&table->uses, use, link);
}

void profile_table_remove(struct profile_table *table, struct profile_use *use) {
    LIST_REMOVE(use, link);
    profile_table_changed(table, use);
}

void profile_table_changed(struct profile_table *table, const struct profile_use *use) {
    struct profile_wait *wait;
    LIST_FOREACH (wait, &table->waits, link)
        if (wait->is_waiting && text_equals(wait->folder.identity, use->folder.identity))
            timer_start(wait->timer, 0);
}

void profile_use_release(struct profile_use *use) {
    if (use->held)
        use->held->store->ops->release(use->held);
    use->held = NULL;
}

void profile_table_delete_identity(struct profile_table *table, const char *identity) {
    struct profile_use *use;
    LIST_FOREACH (use, &table->uses, link) {
        if (!text_equals(use->folder.identity, identity))
            continue;
        use->is_deleted = true;
        use->is_writer = false;
        profile_use_release(use);
        profile_table_changed(table, use);
    }
}

struct profile_use *profile_table_writer(const struct profile_table *table,
                                         const struct profile_folder *folder) {
    struct profile_use *use;
    LIST_FOREACH (use, &table->uses, link)
        if (use->is_writer && profile_is_same(&use->folder, folder))
            break;
    return use;
}

static bool concerns(const struct profile_use *use, const struct profile_folder *folder) {
    if (!*use->folder.context)
        return text_equals(use->folder.identity, folder->identity);
    if (profile_is_same(&use->folder, folder))
        return true;
    if (!use->is_deletion)
        return false;
    struct profile_folder offers = profile_offers_of(&use->folder);
    return profile_is_same(&offers, folder);
}

static int64_t limit_for(const struct profile_use *use, enum profile_intent intent) {
    bool deletes = intent == PROFILE_INTENT_DELETE;
    /* An edit that is left to finish would bring the deleted profile back. */
    if (use->is_changing || (deletes && use->has_edit_lease))
        return PROFILE_NO_DEADLINE;
    /* A reader waits for a closing writer too, so that it gets the login that was just made. */
    if (use->is_writer && use->session.is_closing)
        return PROFILE_CLOSING_LIMIT_MS;
    if (use->is_writer)
        return intent == PROFILE_INTENT_READ ? 0 : PROFILE_WRITER_GRACE_MS;
    bool token_is_due = use->is_renewing || (use->expects_token && use->session.is_closing);
    return token_is_due && !deletes ? PROFILE_RENEWAL_LIMIT_MS : 0;
}

int64_t profile_table_wait_limit_ms(const struct profile_table *table,
                                    const struct profile_folder *folder,
                                    enum profile_intent intent) {
    /* A deletion takes the profile's offers with it. */
    struct profile_folder also =
        intent == PROFILE_INTENT_DELETE ? profile_offers_of(folder) : *folder;
    int64_t limit_ms = 0;
    const struct profile_use *use;
    LIST_FOREACH (use, &table->uses, link)
        if ((concerns(use, folder) || concerns(use, &also)) && limit_for(use, intent) > limit_ms)
            limit_ms = limit_for(use, intent);
    return limit_ms;
}

static bool goes_on(struct profile_wait *wait) {
    int64_t limit_ms = profile_table_wait_limit_ms(wait->table, &wait->folder, wait->intent);
    int64_t left_ms = limit_ms - (clock_steady_ms() - wait->asked_steady_ms);
    wait->is_waiting = left_ms > 0;
    if (wait->is_waiting && limit_ms != PROFILE_NO_DEADLINE)
        timer_start(wait->timer, left_ms);
    else
        timer_stop(wait->timer);
    return wait->is_waiting;
}

static void on_time(void *user) {
    struct profile_wait *wait = user;
    if (!goes_on(wait))
        wait->on_over(wait->user, NULL);
}

struct profile_wait *profile_wait_new(uv_loop_t *loop, struct profile_table *table,
                                      done_fn *on_over, void *user) {
    struct profile_wait *wait = memory_new(sizeof *wait);
    *wait = (struct profile_wait){.table = table,
                                  .asked_steady_ms = clock_steady_ms(),
                                  .timer = timer_new(loop, on_time, wait),
                                  .on_over = on_over,
                                  .user = user};
    LIST_INSERT_HEAD(&table->waits, wait, link);
    return wait;
}

bool profile_wait_begin(struct profile_wait *wait, const struct profile_folder *folder,
                        enum profile_intent intent) {
    wait->folder = *folder;
    wait->intent = intent;
    return goes_on(wait);
}

void profile_wait_free(struct profile_wait *wait) {
    if (!wait)
        return;
    LIST_REMOVE(wait, link);
    timer_free(wait->timer);
    free(wait);
}
