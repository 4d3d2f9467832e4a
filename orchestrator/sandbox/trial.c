#include "orchestrator/sandbox/trial.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "cdp/pipe.h"
#include "orchestrator/sandbox/extension_folder.h"
#include "orchestrator/sandbox/safeguards.h"
#include "orchestrator/sandbox/sandbox.h"
#include "orchestrator/sandbox/trial_site.h"

#define TRIAL_MS 60000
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

struct trial {
    uv_loop_t *loop;
    struct sandbox *sandbox;
    struct cdp_pipe *pipe;
    struct timer *deadline;
    struct trial_site site;
    struct extension_folder extensions;
    bool exited, answered;
    json_t *result;   /* of the last command */
    struct error err; /* why it ended early */
};

static void on_deadline(void *user) {
    struct trial *trial = user;
    error_set(&trial->err, ERR_UNAVAILABLE,
              "the browser did not answer within %d s; the machine may be overloaded",
              TRIAL_MS / 1000);
    sandbox_kill(trial->sandbox);
}

static void on_prepared(void *user) {
    struct trial *trial = user;
    trial_site_start(&trial->site, trial->loop, sandbox_take_gate(trial->sandbox));
    if (!sandbox_release(trial->sandbox, &trial->err))
        sandbox_kill(trial->sandbox);
}

static void on_sandbox_exit(void *user, const struct error *why) {
    struct trial *trial = user;
    trial->exited = true;
    if (!trial->err.kind)
        trial->err = *why;
}

static const char *write_extension(void *user, struct error *err) {
    static const char manifest[] = "{\"manifest_version\": 3, \"name\": \"" EXTENSION "\", "
                                   "\"version\": \"1\", \"permissions\": [\"debugger\"]}";
    struct extension_folder *folder = &((struct trial *)user)->extensions;
    if (!extension_folder_make(folder, NULL, err))
        return NULL;
    AUTO_FD int fd = file_make_folder(folder->fd, EXTENSION, err);
    if (fd < 0 || !file_write(fd, "manifest.json", SPAN(manifest), err))
        return NULL;
    return file_write(fd, "page.html", SPAN("<!doctype html>"), err) ? folder->path : NULL;
}

/* Holds back the forbidden request, as a session's request rules would if they saw it. */
static void on_cdp_event(void *user, const struct cdp_message *event) {
    struct trial *trial = user;
    char id[2 * CDP_ID_SIZE];
    if (text_equals(event->method, "Fetch.requestPaused") &&
        CDP_GET(event->params, "requestId", id) &&
        !span_contains(cdp_find(event->params, "request.url"), TRIAL_FORBIDDEN))
        cdp_call(trial->pipe, NULL, "Fetch.continueRequest", json_pack("{ss}", "requestId", id),
                 NULL, NULL);
}

static void ignore(void *user) {
    (void)user;
}

static void on_reply(void *user, const struct cdp_message *reply) {
    struct trial *trial = user;
    struct error err;
    trial->answered = true;
    trial->result =
        reply->result.data && !reply->error.data ? cdp_parse(reply->result, &err) : NULL;
}

/* Takes `params`, and runs the loop until the reply. Gives its result until the next call, or NULL
 * if the command failed. */
static const json_t *call(struct trial *trial, const char *session, const char *method,
                          json_t *params) {
    json_decref(take_json(&trial->result));
    trial->answered = false;
    bool sent = cdp_call(trial->pipe, session, method, params, on_reply, trial);
    while (sent && !trial->answered && !trial->exited)
        uv_run(trial->loop, UV_RUN_ONCE);
    return trial->result;
}

/* Opens a tab, and gives the result of its navigation. */
static const json_t *open_tab(struct trial *trial, const char *url, char tab[CDP_ID_SIZE]) {
    const json_t *made =
        call(trial, NULL, "Target.createTarget", json_pack("{ss}", "url", "about:blank"));
    const json_t *attached =
        call(trial, NULL, "Target.attachToTarget",
             json_pack("{ss sb}", "targetId", json_text_or(made, "targetId", ""), "flatten", true));
    text_copy(tab, CDP_ID_SIZE, json_text_or(attached, "sessionId", ""));
    return call(trial, tab, "Page.navigate", json_pack("{ss}", "url", url));
}

static bool is_true_at(struct trial *trial, const char *url, const char *script) {
    char tab[CDP_ID_SIZE];
    json_t *params = json_pack("{ss sb}", "expression", script, "awaitPromise", true);
    open_tab(trial, url, tab);
    return json_bool_or(call(trial, tab, "Runtime.evaluate", params), "result.value", false);
}

static bool stops_prefetches(struct trial *trial) {
    return call(trial, NULL, "Fetch.enable", NULL) &&
           is_true_at(trial, TRIAL_SITE, prefetch_script) && !trial->site.saw_forbidden;
}

static bool reads_policies(struct trial *trial) {
    char tab[CDP_ID_SIZE];
    return text_equals(json_text_at(open_tab(trial, "chrome://version", tab), "errorText"),
                       "net::ERR_BLOCKED_BY_ADMINISTRATOR");
}

static bool closes_debugger(struct trial *trial) {
    const json_t *loaded = call(trial, NULL, "Extensions.loadUnpacked",
                                json_pack("{ss}", "path", SANDBOX_EXTENSIONS "/" EXTENSION));
    AUTO_FREE char *url =
        memory_format("chrome-extension://%s/page.html", json_text_or(loaded, "id", ""));
    return loaded && is_true_at(trial, url, debugger_script);
}

/* What to print, or NULL if the browser did not last. */
static char *examine(struct trial *trial, unsigned wanted) {
    unsigned kept = 0;
    if (wanted & SAFEGUARD_PREFETCH && stops_prefetches(trial))
        kept |= SAFEGUARD_PREFETCH;
    if (wanted & SAFEGUARD_DEBUGGER && closes_debugger(trial))
        kept |= SAFEGUARD_DEBUGGER;
    if (wanted & SAFEGUARD_POLICIES && reads_policies(trial))
        kept |= SAFEGUARD_POLICIES;
    const char *product = json_text_at(call(trial, NULL, "Browser.getVersion", NULL), "product");
    if (!product)
        return NULL;
    json_auto_t *verdict = json_pack("{ss si}", "product", product, "kept", kept);
    return wanted ? json_compact(verdict) : memory_text(product);
}

static char *run(struct trial *trial, struct launch_plan *plan) {
    static const struct sandbox_events sandbox_events = {on_prepared, on_sandbox_exit,
                                                         write_extension};
    static const struct cdp_pipe_events pipe_events = {on_cdp_event, ignore, ignore};
    unsigned wanted = plan->try_safeguards ? safeguards_of_engine(plan->settings.engine) : 0;
    if (wanted & SAFEGUARD_DEBUGGER) {
        plan->settings.extensions[0] = (struct launch_extension){.name = EXTENSION};
        plan->settings.extension_count = 1;
    }
    int cdp_fd = -1;
    trial->sandbox = sandbox_start(trial->loop, plan, &sandbox_events, trial, &cdp_fd, &trial->err);
    if (!trial->sandbox)
        return NULL;
    trial->pipe = cdp_pipe_new(trial->loop, cdp_fd, &pipe_events, trial);
    trial->deadline = timer_new(trial->loop, on_deadline, trial);
    timer_start(trial->deadline, TRIAL_MS);
    char *found = examine(trial, wanted);
    if (found && !trial->exited) /* otherwise it is on its way out, and its exit says why */
        sandbox_kill(trial->sandbox);
    while (!trial->exited)
        uv_run(trial->loop, UV_RUN_ONCE);
    json_decref(trial->result);
    cdp_pipe_free(trial->pipe);
    sandbox_free(trial->sandbox);
    return found;
}

static bool read_plan(struct launch_plan *plan, struct error *err) {
    AUTO_BYTES struct bytes input = {.limit = MIB};
    if (!file_read_all(STDIN_FILENO, &input, err))
        return false;
    json_auto_t *json = json_read_document(bytes_span(&input), err);
    return json && launch_plan_from_json(json, plan, err);
}

int trial_main(void) {
    struct trial trial = {.loop = uv_default_loop()};
    AUTO_LAUNCH_PLAN struct launch_plan plan = {0};
    AUTO_FREE char *found = read_plan(&plan, &trial.err) ? run(&trial, &plan) : NULL;
    extension_folder_remove(&trial.extensions);
    puts(found ? found : trial.err.message);
    return !found;
}
