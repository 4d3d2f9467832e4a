#include "orchestrator/sandbox/probe.h"

#include "base/memory.h"

struct outcome {
    int status;
    char *printed;
};

static void on_helper_done(void *user, int status, struct span output) {
    output = span_trim(output);
    *(struct outcome *)user =
        (struct outcome){status, memory_format("%.*s", (int)output.len, output.data)};
}

static char *run_helper(const char *name, const char *mode, const json_t *input,
                        struct error *err) {
    const char *argv[] = {name, mode, NULL};
    AUTO_FREE char *text = input ? json_compact(input) : NULL;
    struct outcome outcome = {0};
    uv_loop_t loop;
    uv_loop_init(&loop);
    bool ran = process_run(&loop, argv, span_of(text), -1, on_helper_done, &outcome, err);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    if (!ran || outcome.status == 0)
        return outcome.printed;
    if (outcome.printed[0])
        error_set(err, ERR_UNAVAILABLE, "%s", outcome.printed);
    else
        error_set(err, ERR_UNAVAILABLE,
                  "%s ended with status %d; run `make` to install and rebuild", name,
                  outcome.status);
    free(outcome.printed);
    return NULL;
}

char *probe_helper(const char *name, const json_t *input, struct error *err) {
    return run_helper(name, "--check", input, err);
}

json_t *probe_tier_plan(const struct sandbox_settings *settings, enum isolation isolation,
                        struct error *err) {
    json_auto_t *document =
        json_pack("{s{ss}}", "browser", "isolation", isolation_names[isolation]);
    AUTO_POLICY const struct policy *policy = policy_new(document);
    AUTO_LAUNCH_SETTINGS struct launch_settings launch;
    launch_settings_init(&launch, policy, NULL);
    AUTO_LAUNCH_PLAN struct launch_plan plan = {0};
    return programs_plan(settings, &launch, &plan, err) ? launch_plan_to_json(&plan) : NULL;
}

json_t *probe_containment(const json_t *plan, struct error *err) {
    AUTO_FREE char *printed = run_helper("vitrine-host", "--containment", plan, err);
    return printed ? json_read_document(span_of(printed), err) : NULL;
}

json_t *probe_plan(const struct sandbox_settings *settings, enum browser_engine engine,
                   bool safeguards, struct error *err) {
    AUTO_POLICY const struct policy *defaults = policy_new(NULL);
    AUTO_LAUNCH_SETTINGS struct launch_settings launch;
    launch_settings_init(&launch, defaults, NULL);
    launch.engine = engine;
    AUTO_LAUNCH_PLAN struct launch_plan plan = {0};
    if (!programs_plan(settings, &launch, &plan, err))
        return NULL;
    plan.try_safeguards = safeguards;
    return launch_plan_to_json(&plan);
}

char *probe_engine(const struct sandbox_settings *settings, enum browser_engine engine,
                   struct error *err) {
    json_auto_t *plan = probe_plan(settings, engine, false, err);
    return plan ? probe_helper("vitrine-host", plan, err) : NULL;
}

json_t *probe_safeguards(const struct sandbox_settings *settings, enum browser_engine engine,
                         struct error *err) {
    json_auto_t *plan = probe_plan(settings, engine, true, err);
    AUTO_FREE char *printed = plan ? probe_helper("vitrine-host", plan, err) : NULL;
    return printed ? json_read_document(span_of(printed), err) : NULL;
}
