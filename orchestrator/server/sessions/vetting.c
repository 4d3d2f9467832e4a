#include "orchestrator/server/sessions/vetting.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/sandbox/probe.h"
#include "orchestrator/sandbox/programs.h"
#include "orchestrator/sandbox/safeguards.h"

#include <sys/queue.h>

#define VERDICTS_FILE "safeguards.json"
#define RETRY_MS 60000 /* a fault may have been the trial's own */

struct waiter { /* one for each request, which the HTTP server bounds */
    STAILQ_ENTRY(waiter) link;
    void (*on_tried)(void *user, const struct error *failure);
    void *user;
};

STAILQ_HEAD(waiters, waiter);

struct engine {
    struct vetting *vetting;
    const char *name;
    struct digest stamp;    /* of what is being tried */
    struct waiters waiters; /* a trial is under way while there are any */
};

struct vetting {
    struct server *server;
    json_t *verdicts; /* by engine: {stamp, product, kept}, and retryMs if one is not kept */
    struct engine shell, full;
};

static bool write_json(void *value, int fd, struct error *err) {
    AUTO_FREE char *text = json_pretty(value);
    return file_write_all(fd, span_of(text), err);
}

/* The file only saves time, so nothing depends on its being written. */
static void save(const struct vetting *vetting) {
    json_auto_t *passed = json_object();
    const char *engine;
    json_t *verdict;
    struct error err;
    json_object_foreach (vetting->verdicts, engine, verdict)
        if (!json_at(verdict, "retryMs"))
            json_object_set(passed, engine, verdict);
    file_replace_unsynced(vetting->server->data.fd, VERDICTS_FILE, write_json, passed, &err);
}

static void remember(struct engine *engine, json_t *verdict) {
    struct error err;
    if (safeguards_check(verdict, engine->name, safeguards_of_engine(engine->name), &err)) {
        log_info("%s keeps the safeguards of the %s engine", json_text_at(verdict, "product"),
                 engine->name);
    } else {
        log_error("%s", err.message);
        json_put(verdict, "retryMs", json_integer(clock_steady_ms() + RETRY_MS));
    }
    json_put(verdict, "stamp", json_string(engine->stamp.hex));
    json_object_set(engine->vetting->verdicts, engine->name, verdict);
    save(engine->vetting);
}

static void tried(void *user, int status, struct span output) {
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

static bool start_trial(struct engine *engine, const char *host, struct digest stamp,
                        struct error *err) {
    struct server *server = engine->vetting->server;
    json_auto_t *plan = probe_plan(server->settings, engine->name, true, err);
    AUTO_FREE char *text = plan ? json_compact(plan) : NULL;
    const char *argv[] = {host, "--check", NULL};
    engine->stamp = stamp;
    return text && process_run(server->loop, argv, span_of(text), -1, tried, engine, err);
}

enum vetting_state vetting_ask(struct vetting *vetting, const json_t *terms,
                               void (*on_tried)(void *user, const struct error *failure),
                               void *user, struct error *err) {
    unsigned needed = safeguards_needed(terms);
    if (!needed)
        return VETTING_PASSED;
    struct engine *engine = text_equals(json_text_at(terms, "launch.engine"), "full")
                                ? &vetting->full
                                : &vetting->shell;
    struct path host;
    if (!process_find_helper("vitrine-host", &host, err))
        return VETTING_REFUSED;
    struct digest stamp = programs_stamp(vetting->server->settings, engine->name);
    const json_t *verdict = json_at(vetting->verdicts, engine->name);
    if (text_equals(json_text_at(verdict, "stamp"), stamp.hex)) {
        if (safeguards_check(verdict, engine->name, needed, err))
            return VETTING_PASSED;
        if (clock_steady_ms() < json_int_or(verdict, "retryMs", 0))
            return VETTING_REFUSED;
    }
    if (STAILQ_EMPTY(&engine->waiters) && !start_trial(engine, host.text, stamp, err))
        return VETTING_REFUSED;
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.on_tried = on_tried, .user = user};
    STAILQ_INSERT_TAIL(&engine->waiters, waiter, link);
    return VETTING_UNDER_WAY;
}

struct vetting *vetting_new(struct server *server) {
    struct vetting *vetting = memory_new(sizeof *vetting);
    *vetting = (struct vetting){.server = server,
                                .shell = {.vetting = vetting, .name = "shell"},
                                .full = {.vetting = vetting, .name = "full"}};
    STAILQ_INIT(&vetting->shell.waiters);
    STAILQ_INIT(&vetting->full.waiters);
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct error err;
    json_auto_t *stored = file_read(server->data.fd, VERDICTS_FILE, &text, &err)
                              ? json_read_document(bytes_span(&text), &err)
                              : NULL;
    vetting->verdicts = json_is_object(stored) ? take_json(&stored) : json_object();
    return vetting;
}
