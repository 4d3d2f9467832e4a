#include "orchestrator/sandbox/probe.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cdp/pipe.h"
#include "identity/policy.h"
#include "orchestrator/sandbox/programs.h"
#include "orchestrator/sandbox/sandbox.h"

#define PROBE_MS 60000

struct outcome {
    int status;
    char printed[sizeof((struct error *)0)->message];
};

static void helper_done(void *user, int status, struct span output) {
    struct outcome *outcome = user;
    output = span_trim(output);
    outcome->status = status;
    snprintf(outcome->printed, sizeof outcome->printed, "%.*s", (int)output.len, output.data);
}

char *probe_helper(const char *name, const json_t *input, struct error *err) {
    struct path program;
    if (!process_find_helper(name, &program, err))
        return NULL;
    const char *argv[] = {program.text, "--check", NULL};
    AUTO_FREE char *text = input ? json_compact(input) : NULL;
    struct outcome outcome = {0};
    uv_loop_t loop;
    uv_loop_init(&loop);
    bool ran = process_run(&loop, argv, span_of(text), -1, helper_done, &outcome, err);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    if (ran && outcome.status == 0)
        return memory_text(outcome.printed);
    if (ran && outcome.printed[0])
        error_set(err, ERR_UNAVAILABLE, "%s", outcome.printed);
    else if (ran)
        error_set(err, ERR_UNAVAILABLE,
                  "%s ended with status %d; run `make` to install and rebuild", name,
                  outcome.status);
    return NULL;
}

char *probe_engine(const json_t *settings, const char *engine, struct error *err) {
    json_auto_t *policy = json_pack("{s{ss}}", "browser", "engine", engine);
    json_auto_t *launch = policy_launch_settings(policy, NULL);
    json_auto_t *plan = programs_plan_launch(settings, launch, err);
    return plan ? probe_helper("vitrine-host", plan, err) : NULL;
}

struct probe {
    struct sandbox *sandbox;
    struct timer *deadline;
    char product[128];
    struct error err;
};

static void give_up(void *user) {
    sandbox_kill(((struct probe *)user)->sandbox);
}

static void prepared(void *user) {
    struct probe *probe = user;
    if (!sandbox_release(probe->sandbox, &probe->err))
        give_up(probe);
}

static void exited(void *user, const struct error *why) {
    struct probe *probe = user;
    if (!probe->err.kind)
        probe->err = *why;
    uv_stop(uv_default_loop());
}

static void answered(void *user, const struct cdp_message *reply) {
    struct probe *probe = user;
    if (CDP_GET(reply->result, "product", probe->product))
        give_up(probe);
}

static void ignore_event(void *user, const struct cdp_message *event) {
    (void)user;
    (void)event;
}

static void ignore(void *user) {
    (void)user;
}

int probe_main(void) {
    static const struct sandbox_events sandbox_events = {prepared, exited, NULL};
    static const struct cdp_pipe_events pipe_events = {ignore_event, ignore, ignore};
    uv_loop_t *loop = uv_default_loop();
    struct probe probe = {0};
    AUTO_BYTES struct bytes input = {.limit = MIB};
    json_auto_t *plan = file_read_all(STDIN_FILENO, &input, &probe.err)
                            ? json_read_document(bytes_span(&input), &probe.err)
                            : NULL;
    int cdp_fd = -1;
    if (plan)
        probe.sandbox = sandbox_start(loop, plan, &sandbox_events, &probe, &cdp_fd, &probe.err);
    if (probe.sandbox) {
        struct cdp_pipe *pipe = cdp_pipe_new(loop, cdp_fd, &pipe_events, &probe);
        cdp_call(pipe, NULL, "Browser.getVersion", NULL, answered, &probe);
        probe.deadline = timer_new(loop, give_up, &probe);
        timer_start(probe.deadline, PROBE_MS);
        uv_run(loop, UV_RUN_DEFAULT);
        cdp_pipe_free(pipe);
        sandbox_free(probe.sandbox);
    }
    puts(probe.product[0] ? probe.product : probe.err.message);
    return !probe.product[0];
}
