#include "orchestrator/session/browser/report_flush.h"

#include "base/memory.h"

#define FLUSH_MS 5000

struct flush {
    void (*on_flushed)(void *user, bool is_whole); /* NULL once it has fired */
    void *user;
    struct timer *deadline;
    size_t unanswered;
};

static void conclude(void *user) {
    struct flush *flush = user;
    if (flush->on_flushed)
        flush->on_flushed(flush->user, !flush->unanswered);
    flush->on_flushed = NULL;
    if (flush->unanswered)
        return;
    timer_free(flush->deadline);
    free(flush);
}

static void on_reply(void *user, const struct cdp_message *reply) {
    (void)reply; /* a target that has gone has nothing left to report */
    struct flush *flush = user;
    if (!--flush->unanswered)
        conclude(flush);
}

void report_flush(struct session *session, const struct tabs *tabs,
                  void (*on_flushed)(void *user, bool is_whole), void *user) {
    struct flush *flush = memory_new(sizeof *flush);
    *flush = (struct flush){on_flushed, user, timer_new(session->loop, conclude, flush), 0};
    for (const struct target *target = NULL; (target = tabs_next(tabs, target));)
        flush->unanswered +=
            cdp_call(session->pipe, target->session, "Runtime.getIsolateId", NULL, on_reply, flush);
    timer_start(flush->deadline, flush->unanswered ? FLUSH_MS : 0);
}
