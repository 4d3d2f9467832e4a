#include "orchestrator/server/hosts/vetting.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/sandbox/probe.h"
#include "orchestrator/sandbox/safeguards.h"

#include <sys/queue.h>

#define VERDICTS_FILE "safeguards.json"
#define RETRY_MS 60000 /* the trial itself may have caused a fault */

struct waiter { /* one for each request, and the HTTP server bounds those */
    STAILQ_ENTRY(waiter) link;
    done_fn *on_tried;
    void *user;
};

struct engine {
    struct vetting *vetting;
    enum browser_engine kind;
    json_t *verdict;               /* {stamp, product, kept}, or NULL */
    int64_t retry_steady_ms;       /* 0 if the browser kept every safeguard */
    struct digest tried_stamp;     /* of the programs that are being tried */
    STAILQ_HEAD(, waiter) waiters; /* a trial is under way while there are any */
};

struct vetting {
    uv_loop_t *loop;
    const struct sandbox_settings *sandbox;
    int data_fd;
    struct engine engines[ENGINE_FULL + 1];
};

static bool write_json(void *value, int fd, struct error *err) {
    AUTO_FREE char *text = json_pretty(value);
    return file_write_all(fd, span_of(text), err);
}

/* The file only saves time, so nothing depends on its being written. */
static void store_verdicts(const struct vetting *vetting) {
    json_auto_t *passed = json_object();
    struct error err;
    for (size_t i = 0; i < COUNT(vetting->engines); i++)
        if (!vetting->engines[i].retry_steady_ms)
            json_object_set(passed, browser_engine_names[i], vetting->engines[i].verdict);
    file_replace_unsynced(vetting->data_fd, VERDICTS_FILE, write_json, passed, &err);
}

static void remember(struct engine *engine, json_t *verdict) {
    struct error err;
    if (safeguards_check(verdict, engine->kind, safeguards_of_engine(engine->kind), &err)) {
        log_info("%s keeps the safeguards of the %s engine", json_text_at(verdict, "product"),
                 browser_engine_names[engine->kind]);
        engine->retry_steady_ms = 0;
    } else {
        log_error("%s", err.message);
        engine->retry_steady_ms = clock_steady_ms() + RETRY_MS;
    }
    json_put(verdict, "stamp", json_string(engine->tried_stamp.hex));
    json_decref(engine->verdict);
    engine->verdict = json_incref(verdict);
    store_verdicts(engine->vetting);
}

static void on_trial_done(void *user, int status, struct span output) {
    struct engine *engine = user;
    struct error err;
    json_auto_t *verdict = status ? NULL : json_loadb(output.data, output.len, 0, NULL);
    bool ok = json_text_at(verdict, "product") != NULL;
    output = span_trim(output);
    if (ok)
        remember(engine, verdict);
    else
        error_set(&err, ERR_UNAVAILABLE, "the browser's safeguards could not be tried: %.*s",
                  (int)output.len, output.data);
    struct waiter *next = STAILQ_FIRST(&engine->waiters);
    STAILQ_INIT(&engine->waiters); /* one that asks again may start the next trial */
    while (next) {
        AUTO_FREE struct waiter *waiter = next;
        next = STAILQ_NEXT(waiter, link);
        waiter->on_tried(waiter->user, ok ? NULL : &err);
    }
}

static bool start_trial(struct engine *engine, struct digest stamp, struct error *err) {
    const struct vetting *vetting = engine->vetting;
    json_auto_t *plan = probe_plan(vetting->sandbox, engine->kind, true, err);
    if (!plan)
        return false;
    AUTO_FREE char *text = json_compact(plan);
    const char *argv[] = {"vitrine-host", "--check", NULL};
    engine->tried_stamp = stamp;
    return process_run(vetting->loop, argv, span_of(text), -1, on_trial_done, engine, err);
}

enum vetting_state vetting_ask(struct vetting *vetting, enum browser_engine engine, unsigned needed,
                               done_fn *on_tried, void *user, struct error *err) {
    if (!needed)
        return VETTING_PASSED;
    struct engine *known = &vetting->engines[engine];
    struct digest stamp = programs_stamp(vetting->sandbox, engine);
    if (text_equals(json_text_at(known->verdict, "stamp"), stamp.hex)) {
        if (safeguards_check(known->verdict, engine, needed, err))
            return VETTING_PASSED;
        if (clock_steady_ms() < known->retry_steady_ms)
            return VETTING_REFUSED;
    }
    if (STAILQ_EMPTY(&known->waiters) && !start_trial(known, stamp, err))
        return VETTING_REFUSED;
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.on_tried = on_tried, .user = user};
    STAILQ_INSERT_TAIL(&known->waiters, waiter, link);
    return VETTING_UNDER_WAY;
}

struct vetting *vetting_new(uv_loop_t *loop, const struct sandbox_settings *sandbox, int data_fd) {
    struct vetting *vetting = memory_new(sizeof *vetting);
    *vetting = (struct vetting){.loop = loop, .sandbox = sandbox, .data_fd = data_fd};
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct error err;
    json_auto_t *stored = file_read(data_fd, VERDICTS_FILE, &text, &err)
                              ? json_read_document(bytes_span(&text), &err)
                              : NULL;
    for (size_t i = 0; i < COUNT(vetting->engines); i++) {
        struct engine *engine = &vetting->engines[i];
        engine->vetting = vetting;
        engine->kind = (enum browser_engine)i;
        engine->verdict = json_incref(json_object_get(stored, browser_engine_names[i]));
        STAILQ_INIT(&engine->waiters);
    }
    return vetting;
}
