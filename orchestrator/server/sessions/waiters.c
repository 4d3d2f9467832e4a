/* Waiting for what a live session does; declared in sessions.h. */
#include "base/memory.h"
#include "orchestrator/server/sessions/sessions.h"

struct waiter {
    LIST_ENTRY(waiter) link;
    enum live_event event;
    int64_t ask;
    void (*on_event)(void *user, struct live *live);
    void *user;
};

struct waiter *live_wait(struct live *live, enum live_event event,
                         void (*on_event)(void *user, struct live *live), void *user) {
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.event = event, .on_event = on_event, .user = user};
    LIST_INSERT_HEAD(&live->waiters, waiter, link);
    return waiter;
}

void live_ask(struct live *live, json_t *note, void (*on_event)(void *user, struct live *live),
              void *user) {
    live_wait(live, LIVE_ANSWERED, on_event, user)->ask = ++live->last_ask;
    json_put(note, "ask", json_integer(live->last_ask));
    channel_send_note(live->host->channel, note);
}

bool live_check_answer(const struct live *live, struct error *err) {
    int64_t kind = json_int_or(live->answer, "kind", live->answer ? 0 : ERR_CONFLICT);
    return !kind ||
           error_set(err, kind > 0 && kind < ERR_SYSTEM ? (enum error_kind)kind : ERR_SYSTEM, "%s",
                     json_text_or(live->answer, "message", "the session has ended"));
}

void live_cancel_wait(struct waiter *waiter) {
    if (waiter)
        LIST_REMOVE(waiter, link);
    free(waiter);
}

/* From the start each time, since a callback may add or cancel waiters. */
void live_announce(struct live *live, enum live_event event) {
    for (struct waiter *waiter = LIST_FIRST(&live->waiters); waiter;) {
        if (event != LIVE_FINISHED &&
            (waiter->event != event || waiter->ask != json_int_or(live->answer, "ask", 0))) {
            waiter = LIST_NEXT(waiter, link);
            continue;
        }
        struct waiter due = *waiter;
        live_cancel_wait(waiter);
        due.on_event(due.user, live);
        waiter = LIST_FIRST(&live->waiters);
    }
}
