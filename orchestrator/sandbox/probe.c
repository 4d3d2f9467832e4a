#include "orchestrator/sandbox/probe.h"

#include "base/memory.h"
#include "identity/policy/policy.h"
#include "orchestrator/sandbox/programs.h"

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

json_t *probe_plan(const json_t *settings, const char *engine, bool safeguards, struct error *err) {
    json_auto_t *policy = json_pack("{s{ss}}", "browser", "engine", engine);
    json_auto_t *launch = policy_launch_settings(policy, NULL);
    json_put(launch, "safeguards", json_boolean(safeguards));
    return programs_plan_launch(settings, launch, err);
}

char *probe_engine(const json_t *settings, const char *engine, struct error *err) {
    json_auto_t *plan = probe_plan(settings, engine, false, err);
    return plan ? probe_helper("vitrine-host", plan, err) : NULL;
}

json_t *probe_safeguards(const json_t *settings, const char *engine, struct error *err) {
    json_auto_t *plan = probe_plan(settings, engine, true, err);
    AUTO_FREE char *printed = plan ? probe_helper("vitrine-host", plan, err) : NULL;
    return printed ? json_read_document(span_of(printed), err) : NULL;
}
