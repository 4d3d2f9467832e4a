/* TRANSITION: see base/transition.h. */
#include "base/transition.h"
#include "base/memory.h"
#include "orchestrator/sandbox/programs.h"
#include "orchestrator/sandbox/safeguards.h"
#include <pthread.h>

static const void *convert(json_t *json, const char *part) {
    struct error err;
    if (text_equals(part, "plan")) {
        struct launch_plan *plan = memory_new(sizeof *plan);
        launch_plan_from_json(json, plan, &err);
        return plan;
    }
    if (text_equals(part, "settings")) {
        struct sandbox_settings *s = memory_new(sizeof *s);
        *s = (struct sandbox_settings){
            json_text_at(json, "chromium.shell"), json_text_at(json, "chromium.full"),
            (uid_t)json_int_or(json, "sandboxUid", 0), json_bool_or(json, "mergeMemory", false)};
        return s;
    }
    if (text_equals(part, "texts"))
        return &policy_new(json_pack("{s{sO*}}", "egress", "allow", json))->egress.allow;
    if (text_equals(part, "proxy"))
        return policy_new(json_pack("{s{s[O]}}", "egress", "proxies", json))->egress.proxies.items;
    if (text_equals(part, "secrets"))
        return &policy_new(json_pack("{sO*}", "secrets", json))->secrets;
    const struct policy *p = policy_new(json);
    const struct {
        const char *name;
        const void *at;
    } parts[] = {{"limits", &p->limits},
                 {"uploads", &p->uploads},
                 {"downloads", &p->downloads},
                 {"requests", &p->requests},
                 {"keep", &p->cookies.keep}};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (text_equals(part, parts[i].name))
            return parts[i].at;
    return p;
}

const void *transition(const void *json, const char *part) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct known {
        struct known *next;
        const void *json, *value;
        const char *part;
    } * all;
    pthread_mutex_lock(&lock);
    struct known *at = all;
    while (at && !(at->json == json && text_equals(at->part, part)))
        at = at->next;
    if (!at) {
        at = memory_new(sizeof *at);
        *at = (struct known){all, json_incref((json_t *)json), convert((json_t *)json, part),
                             memory_text(part)};
        all = at;
    }
    pthread_mutex_unlock(&lock);
    return at->value;
}

int transition_engine(const char *name) {
    return text_equals(name, "full");
}

unsigned safeguards_needed(const json_t *terms) {
    AUTO_POLICY const struct policy *policy = policy_new(json_at(terms, "policy"));
    struct launch_settings launch = {.engine =
                                         transition_engine(json_text_at(terms, "launch.engine"))};
    struct error err;
    launch_settings_add_extensions(&launch, "", json_at(terms, "launch.extensions"), &err);
    return safeguards_required(policy, &launch, json_array_size(json_at(terms, "allowedDomains")));
}

json_t *policy_launch_settings(const json_t *policy, const json_t *viewport) {
    if (!viewport)
        viewport = json_at(policy, "browser.viewport");
    return json_pack("{ss* ss ss* ss sI sI sO* sb sb}", "locale",
                     json_text_at(policy, "browser.locale"), "timezone",
                     json_text_or(policy, "browser.timezone", "UTC"), "userAgent",
                     json_text_at(policy, "browser.userAgent"), "engine",
                     json_text_or(policy, "browser.engine", "shell"), "width",
                     (json_int_t)json_int_or(viewport, "width", 1280), "height",
                     (json_int_t)json_int_or(viewport, "height", 720), "caCertificates",
                     json_at(policy, "browser.caCertificates"), "video",
                     json_bool_or(policy, "recording.video", true), "webgl",
                     json_bool_or(policy, "browser.webgl", true));
}

json_t *programs_plan_launch(const json_t *settings, const json_t *given, struct error *err) {
    struct launch_settings launch = {
        .engine = transition_engine(json_text_at(given, "engine")),
        .ca_certificates = json_array_size(json_at(given, "caCertificates")) ? "" : NULL};
    AUTO_LAUNCH_PLAN struct launch_plan plan = {0};
    if (!programs_plan(transition(settings, "settings"), &launch, &plan, err))
        return NULL;
    json_t *json = json_deep_copy(given);
    json_object_update_new(json,
                           json_pack("{ss ss ss sI sb}", "bubblewrap", plan.bubblewrap, "chromium",
                                     plan.chromium, "certutil", plan.certutil, "uid",
                                     (json_int_t)plan.uid, "mergeMemory", plan.merge_memory));
    return json;
}
