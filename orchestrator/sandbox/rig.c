#include "orchestrator/sandbox/rig.h"

#include "base/memory.h"
#include "base/os/file.h"

#define DEADLINE_MS 60000

static void on_deadline(void *user) {
    struct rig *rig = user;
    error_set(&rig->err, ERR_UNAVAILABLE,
              "the browser did not answer in time; the machine may be overloaded");
    sandbox_kill(rig->sandbox);
}

static void on_prepared(void *user) {
    struct rig *rig = user;
    trial_site_start(&rig->site, rig->loop, sandbox_take_gate(rig->sandbox));
    if (!sandbox_release(rig->sandbox, &rig->err))
        sandbox_kill(rig->sandbox);
}

static void on_sandbox_exit(void *user, const struct error *why) {
    struct rig *rig = user;
    rig->exited = true;
    if (!rig->err.kind)
        rig->err = *why;
}

static const char *unpack(void *user, struct error *err) {
    return ((struct rig *)user)->unpack(user, err);
}

static void on_report(void *user, struct report report, bool is_from_guest) {
    ((struct rig *)user)->refused_calls[is_from_guest] += report.kind == REPORT_REFUSED_CALL;
}

static void on_cdp_event(void *user, const struct cdp_message *event) {
    struct rig *rig = user;
    if (rig->on_cdp_event)
        rig->on_cdp_event(rig, event);
}

static void ignore(void *user) {
    (void)user;
}

static void on_reply(void *user, const struct cdp_message *reply) {
    struct rig *rig = user;
    struct error err;
    rig->answered = true;
    rig->result = reply->result.data && !reply->error.data ? cdp_parse(reply->result, &err) : NULL;
}

const json_t *rig_call(struct rig *rig, const char *session, const char *method, json_t *params) {
    json_decref(take_json(&rig->result));
    rig->answered = false;
    bool sent = cdp_call(rig->pipe, session, method, params, on_reply, rig);
    while (sent && !rig->answered && !rig->exited)
        uv_run(rig->loop, UV_RUN_ONCE);
    return rig->result;
}

bool rig_read_plan(struct launch_plan *plan, struct error *err) {
    AUTO_BYTES struct bytes input = {.limit = MIB};
    if (!file_read_all(STDIN_FILENO, &input, err))
        return false;
    json_auto_t *json = json_read_document(bytes_span(&input), err);
    return json && launch_plan_from_json(json, plan, err);
}

bool rig_start(struct rig *rig, const struct launch_plan *plan) {
    static const struct sandbox_events sandbox_events = {on_prepared, on_sandbox_exit, unpack,
                                                         on_report};
    static const struct cdp_pipe_events pipe_events = {on_cdp_event, ignore, ignore};
    int cdp_fd = -1;
    rig->loop = uv_default_loop();
    rig->sandbox = sandbox_start(rig->loop, plan, &sandbox_events, rig, &cdp_fd, &rig->err);
    if (!rig->sandbox)
        return false;
    rig->pipe = cdp_pipe_new(rig->loop, cdp_fd, &pipe_events, rig);
    rig->deadline = timer_new(rig->loop, on_deadline, rig);
    timer_start(rig->deadline, launch_plan_patience(plan, DEADLINE_MS));
    return true;
}

void rig_stop(struct rig *rig, bool has_answered) {
    if (has_answered && !rig->exited)
        sandbox_kill(rig->sandbox);
    while (!rig->exited)
        uv_run(rig->loop, UV_RUN_ONCE);
    json_decref(rig->result);
    cdp_pipe_free(rig->pipe);
    sandbox_free(rig->sandbox);
}
