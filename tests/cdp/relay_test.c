#include "base/os/process.h"
#include "cdp/relay.h"
#include "tests/support/unit.h"

/* The test plays the browser, at the other end of the relay's pipe. */
static struct {
    uv_loop_t loop;
    struct cdp_pipe *pipe;
    struct cdp_relay *relay;
    int fd;
    bool log_is_full;
} browser;

struct agent {
    struct cdp_client *client;
    json_t *received;
};

static void on_event(void *user, const struct cdp_message *event) {
    cdp_relay_route(browser.relay, event);
}

static void ignore(void *user) {
}

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    return true;
}

static bool record(void *user, const struct cdp_command *command, const struct error *refusal) {
    return !browser.log_is_full;
}

static bool diverts(void *user, const struct cdp_command *command) {
    return false;
}

static void prepare_context(void *user, const char *context, struct cdp_ticket *ticket) {
    cdp_ticket_reply(ticket, json_pack("{ss}", "browserContextId", context), NULL);
}

static void close_context(void *user, const char *context, void (*dispose)(void *), void *with) {
    dispose(with);
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    return true;
}

static bool may_attach(void *user, struct span info) {
    return true;
}

static void start_browser(void) {
    static const struct cdp_pipe_events events = {on_event, ignore, ignore};
    static const struct cdp_relay_hooks hooks = {.admit = admit,
                                                 .record = record,
                                                 .diverts = diverts,
                                                 .prepare_context = prepare_context,
                                                 .close_context = close_context,
                                                 .filter = filter,
                                                 .may_attach = may_attach};
    int ours;
    struct error err;
    uv_loop_init(&browser.loop);
    cr_assert(process_socket_pair(&ours, &browser.fd, &err));
    browser.pipe = cdp_pipe_new(&browser.loop, ours, &events, NULL);
    browser.relay = cdp_relay_new(browser.pipe, &hooks, NULL);
}

/* The next command that has reached the browser, or NULL. */
static json_t *next_command(void) {
    char text[1024];
    size_t len = 0;
    while (recv(browser.fd, &text[len], 1, MSG_DONTWAIT) == 1 && text[len])
        cr_assert_lt(++len, sizeof text);
    return len ? json_loadb(text, len, 0, NULL) : NULL;
}

/* Takes `message`. */
static void browser_sends(json_t *message) {
    AUTO_FREE char *text = json_compact(message);
    struct error err;
    json_decref(message);
    cr_assert(file_write_all(browser.fd, (struct span){text, strlen(text) + 1}, &err));
    uv_run(&browser.loop, UV_RUN_ONCE);
}

static void browser_answers(const char *method, const char *result) {
    json_auto_t *command = next_command();
    cr_assert_str_eq(json_text_or(command, "method", "nothing"), method);
    browser_sends(json_pack("{sO so}", "id", json_at(command, "id"), "result", unit_json(result)));
}

static void on_ready(void *user, const struct error *failure) {
    cr_assert_null(failure);
}

static void on_message(void *user, const struct span *parts, size_t count) {
    AUTO_BYTES struct bytes text = {.limit = KIB};
    struct error err;
    for (size_t i = 0; i < count; i++)
        cr_assert(bytes_add(&text, parts[i], &err));
    json_array_append_new(user, json_loadb(text.data, text.len, 0, NULL));
}

static const struct cdp_client_events client_events = {on_ready, on_message, ignore};

static struct agent connect_agent(const char *root) {
    json_t *received = json_array();
    struct agent agent = {cdp_client_new(browser.relay, NULL, &client_events, received), received};
    AUTO_FREE char *result = memory_format("{'sessionId': '%s'}", root);
    browser_answers("Target.attachToBrowserTarget", result);
    return agent;
}

static void leave(struct agent agent, bool clean) {
    cdp_client_free(agent.client, clean);
    json_decref(agent.received);
    browser_answers("Target.detachFromTarget", "{}");
}

static void agent_sends(struct agent agent, const char *command) {
    json_auto_t *message = unit_json(command);
    AUTO_FREE char *text = json_compact(message);
    cdp_client_feed(agent.client, span_of(text), true);
}

static const json_t *last_of(struct agent agent) {
    return json_array_get(agent.received, json_array_size(agent.received) - 1);
}

TestSuite(relay, .init = start_browser, .timeout = 60);

Test(relay, a_client_gets_only_its_own_replies_events_and_sessions) {
    struct agent a = connect_agent("A"), b = connect_agent("B");
    browser_sends(unit_json("{'method': 'Target.attachedToTarget', 'sessionId': 'A', 'params':"
                            " {'sessionId': 'A1', 'targetInfo': {'targetId': 'T'}}}"));
    cr_assert(json_array_size(a.received) == 1 && !json_array_size(b.received));
    agent_sends(b, "{'id': 7, 'method': 'Page.enable', 'sessionId': 'A1'}");
    cr_assert_eq(json_int_or(last_of(b), "error.code", 0), CDP_ERROR_SESSION);
    agent_sends(a, "{'id': 7, 'method': 'Page.enable', 'sessionId': 'A1'}");
    browser_answers("Page.enable", "{}");
    cr_assert(json_int_or(last_of(a), "id", 0) == 7 && json_at(last_of(a), "result"));
    leave(a, true);
    leave(b, true);
}

Test(relay, a_command_that_cannot_be_logged_never_reaches_the_browser) {
    struct agent agent = connect_agent("A");
    browser.log_is_full = true;
    agent_sends(agent, "{'id': 1, 'method': 'Page.enable'}");
    assert_contains(json_text_or(last_of(agent), "error.message", ""), "action log");
    cr_assert_null(next_command());
    leave(agent, true);
}

Test(relay, commands_wait_while_it_is_held) {
    struct agent agent = connect_agent("A");
    cdp_relay_hold(browser.relay, true);
    agent_sends(agent, "{'id': 1, 'method': 'Page.enable'}");
    cr_assert_null(next_command());
    cdp_relay_hold(browser.relay, false);
    browser_answers("Page.enable", "{}");
    cr_assert_eq(json_int_or(last_of(agent), "id", 0), 1);
    leave(agent, true);
}

Test(relay, only_a_clean_close_disposes_of_a_context) {
    for (int clean = 0; clean <= 1; clean++) {
        struct agent agent = connect_agent("A");
        agent_sends(agent, "{'id': 1, 'method': 'Target.createBrowserContext', 'params': "
                           "{'disposeOnDetach': true}}");
        browser_answers("Target.createBrowserContext", "{'browserContextId': 'C'}");
        leave(agent, clean);
        if (clean)
            browser_answers("Target.disposeBrowserContext", "{}");
        cr_assert_null(next_command());
    }
}

Test(relay, a_client_that_leaves_before_it_is_attached_leaves_no_session) {
    cdp_client_free(cdp_client_new(browser.relay, NULL, &client_events, NULL), false);
    browser_answers("Target.attachToBrowserTarget", "{'sessionId': 'A'}");
    json_auto_t *command = next_command();
    cr_assert_str_eq(json_text_or(command, "method", ""), "Target.detachFromTarget");
    cr_assert_str_eq(json_text_or(command, "params.sessionId", ""), "A");
}

Test(relay, a_new_target_runs_only_once_the_client_has_set_it_up) {
    struct agent agent = connect_agent("A");
    browser_sends(unit_json(
        "{'method': 'Target.attachedToTarget', 'sessionId': 'A', 'params': {'sessionId': 'A1',"
        " 'waitingForDebugger': true, 'targetInfo': {'targetId': 'T'}}}"));
    cdp_relay_let_run(browser.relay, "T", "HOST");
    cr_assert_null(next_command());
    agent_sends(agent, "{'id': 1, 'method': 'Runtime.runIfWaitingForDebugger', 'sessionId': 'A1'}");
    browser_answers("Runtime.runIfWaitingForDebugger", "{}");
    json_auto_t *command = next_command();
    cr_assert_str_eq(json_text_or(command, "sessionId", ""), "HOST");
    leave(agent, true);
}
