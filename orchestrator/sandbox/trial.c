#include "orchestrator/sandbox/trial.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/sandbox/rig.h"
#include "orchestrator/sandbox/safeguards.h"

#define EXTENSION "trial"

/* A prefetch that does not start gives no sign. So the page waits in steps that a prefetch needs
 * too, a frame and a request, and a slow machine makes the wait as much longer. */
static const char prefetch_script[] =
    "(async () => {"
    "  await fetch('/');"
    "  const rules = document.createElement('script');"
    "  rules.type = 'speculationrules';"
    "  rules.text = JSON.stringify({prefetch: [{source: 'list', urls: ['" TRIAL_FORBIDDEN "']}]});"
    "  document.documentElement.append(rules);"
    "  for (let step = 0; step < 20; step++) {"
    "    await new Promise(requestAnimationFrame);"
    "    await fetch('/');"
    "  }"
    "  return true;"
    "})()";

/* A refusal for another reason than the policy would prove nothing. */
static const char debugger_script[] =
    "(async () => {"
    "  const targets = await chrome.debugger.getTargets();"
    "  const tabs = targets.filter(({url}) => /^(http|about):/.test(url));"
    "  const attach = ({id}) => chrome.debugger.attach({targetId: id}, '1.3');"
    "  const results = await Promise.allSettled(tabs.map(attach));"
    "  return tabs.length > 1 && results.every(({reason}) => /policy/i.test(reason?.message));"
    "})()";

static const char *write_extension(void *user, struct error *err) {
    static const char manifest[] = "{\"manifest_version\": 3, \"name\": \"" EXTENSION "\", "
                                   "\"version\": \"1\", \"permissions\": [\"debugger\"]}";
    struct extension_folder *folder = &((struct rig *)user)->extensions;
    if (!extension_folder_make(folder, NULL, err))
        return NULL;
    AUTO_FD int fd = file_make_folder(folder->fd, EXTENSION, err);
    if (fd < 0 || !file_write(fd, "manifest.json", SPAN(manifest), err))
        return NULL;
    return file_write(fd, "page.html", SPAN("<!doctype html>"), err) ? folder->path : NULL;
}

/* Holds back the forbidden request, as a session's request rules would if they saw it. */
static void on_cdp_event(void *user, const struct cdp_message *event) {
    struct rig *rig = user;
    char id[2 * CDP_ID_SIZE];
    if (text_equals(event->method, "Fetch.requestPaused") &&
        CDP_GET(event->params, "requestId", id) &&
        !span_contains(cdp_find(event->params, "request.url"), TRIAL_FORBIDDEN))
        cdp_call(rig->pipe, NULL, "Fetch.continueRequest", json_pack("{ss}", "requestId", id), NULL,
                 NULL);
}

/* Opens a tab, and gives the result of its navigation. */
static const json_t *open_tab(struct rig *rig, const char *url, char tab[CDP_ID_SIZE]) {
    const json_t *made =
        rig_call(rig, NULL, "Target.createTarget", json_pack("{ss}", "url", "about:blank"));
    const json_t *attached = rig_call(
        rig, NULL, "Target.attachToTarget",
        json_pack("{ss sb}", "targetId", json_text_or(made, "targetId", ""), "flatten", true));
    text_copy(tab, CDP_ID_SIZE, json_text_or(attached, "sessionId", ""));
    return rig_call(rig, tab, "Page.navigate", json_pack("{ss}", "url", url));
}

static bool is_true_at(struct rig *rig, const char *url, const char *script) {
    char tab[CDP_ID_SIZE];
    json_t *params = json_pack("{ss sb}", "expression", script, "awaitPromise", true);
    open_tab(rig, url, tab);
    return json_bool_or(rig_call(rig, tab, "Runtime.evaluate", params), "result.value", false);
}

static bool stops_prefetches(struct rig *rig) {
    return rig_call(rig, NULL, "Fetch.enable", NULL) &&
           is_true_at(rig, TRIAL_SITE, prefetch_script) && !rig->site.saw_forbidden;
}

static bool reads_policies(struct rig *rig) {
    char tab[CDP_ID_SIZE];
    return text_equals(json_text_at(open_tab(rig, "chrome://version", tab), "errorText"),
                       "net::ERR_BLOCKED_BY_ADMINISTRATOR");
}

static bool closes_debugger(struct rig *rig) {
    const json_t *loaded = rig_call(rig, NULL, "Extensions.loadUnpacked",
                                    json_pack("{ss}", "path", SANDBOX_EXTENSIONS "/" EXTENSION));
    AUTO_FREE char *url =
        memory_format("chrome-extension://%s/page.html", json_text_or(loaded, "id", ""));
    return loaded && is_true_at(rig, url, debugger_script);
}

/* What to print, or NULL if the browser did not last. */
static char *examine(struct rig *rig, unsigned wanted) {
    unsigned kept = 0;
    if (wanted & SAFEGUARD_PREFETCH && stops_prefetches(rig))
        kept |= SAFEGUARD_PREFETCH;
    if (wanted & SAFEGUARD_DEBUGGER && closes_debugger(rig))
        kept |= SAFEGUARD_DEBUGGER;
    if (wanted & SAFEGUARD_POLICIES && reads_policies(rig))
        kept |= SAFEGUARD_POLICIES;
    const char *product = json_text_at(rig_call(rig, NULL, "Browser.getVersion", NULL), "product");
    if (!product)
        return NULL;
    json_auto_t *verdict = json_pack("{ss si}", "product", product, "kept", kept);
    return wanted ? json_compact(verdict) : memory_text(product);
}

static char *run(struct rig *rig, struct launch_plan *plan) {
    unsigned wanted = plan->try_safeguards ? safeguards_of_engine(plan->settings.engine) : 0;
    if (wanted & SAFEGUARD_DEBUGGER) {
        plan->settings.extensions[0] = (struct launch_extension){.name = EXTENSION};
        plan->settings.extension_count = 1;
    }
    if (!rig_start(rig, plan))
        return NULL;
    char *found = examine(rig, wanted);
    rig_stop(rig, found);
    return found;
}

int trial_main(void) {
    struct rig rig = {.unpack = write_extension, .on_cdp_event = on_cdp_event};
    AUTO_LAUNCH_PLAN struct launch_plan plan = {0};
    AUTO_FREE char *found = rig_read_plan(&plan, &rig.err) ? run(&rig, &plan) : NULL;
    extension_folder_remove(&rig.extensions);
    puts(found ? found : rig.err.message);
    return !found;
}
