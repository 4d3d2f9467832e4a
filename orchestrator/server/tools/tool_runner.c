#include "orchestrator/server/tools/tool_runner.h"

#include "base/memory.h"
#include "base/os/channel.h"
#include "base/os/process.h"

#define MAX_WAITING 16

struct waiter {
    result_fn *on_result;
    void *user;
};

struct helper {
    LIST_ENTRY(helper) link;
    struct active_session *session;
    struct channel *channel; /* NULL once it has closed */
    struct process *process; /* NULL once it has exited */
    struct waiter waiters[MAX_WAITING];
    size_t waiting;
};

struct tool_runner {
    struct registry *registry;
    uid_t sandbox_uid;
    LIST_HEAD(, helper) helpers;
};

static void answer_oldest(struct helper *helper, json_t *result, const struct error *failure) {
    struct waiter oldest = helper->waiters[0];
    memmove(helper->waiters, helper->waiters + 1, --helper->waiting * sizeof oldest);
    oldest.on_result(oldest.user, result, failure);
}

static void on_note(void *user, const char *type, json_t *message) {
    struct helper *helper = user;
    if (text_equals(type, TOOLS_RESULT) && helper->waiting)
        answer_oldest(helper, message, NULL);
}

static void free_if_done(struct helper *helper) {
    if (helper->channel || helper->process)
        return;
    active_session_unref(helper->session);
    free(helper);
}

static void on_channel_end(void *user) {
    static const struct error stopped = {
        ERR_CONFLICT, "the session ended, or its tools stopped, during the call"};
    struct helper *helper = user;
    LIST_REMOVE(helper, link);
    helper->channel = NULL;
    process_kill(helper->process);
    while (helper->waiting)
        answer_oldest(helper, NULL, &stopped);
    free_if_done(helper);
}

static void on_process_exit(void *user, int status) {
    (void)status;
    ((struct helper *)user)->process = NULL;
    free_if_done(user);
}

static struct helper *find_or_start(struct tool_runner *runner, struct active_session *session,
                                    struct error *err) {
    static const struct channel_events events = {on_note, NULL, NULL, on_channel_end};
    struct helper *helper;
    LIST_FOREACH (helper, &runner->helpers, link)
        if (helper->session == session)
            return helper;
    AUTO_FD int ours = -1, theirs = -1, host = active_session_connect(session, err);
    if (host < 0 || !process_socket_pair(&ours, &theirs, err))
        return NULL;
    AUTO_FREE char *uid = memory_format("%u", runner->sandbox_uid);
    const char *argv[] = {"vitrine-tools", uid, session->key, NULL};
    int fds[] = {-1, -1, STDERR_FILENO, [TOOLS_SERVER_FD] = theirs, [TOOLS_HOST_FD] = host};
    helper = memory_new(sizeof *helper);
    helper->process = process_start(
        session->loop, &(struct process_spec){argv, fds, COUNT(fds), true, on_process_exit, helper},
        err);
    if (!helper->process) {
        free(helper);
        return NULL;
    }
    helper->session = active_session_ref(session);
    helper->channel = channel_new(session->loop, take_fd(&ours), &events, helper);
    LIST_INSERT_HEAD(&runner->helpers, helper, link);
    return helper;
}

static void on_closed(void *user, struct active_session *session) {
    AUTO_FREE struct waiter *waiter = user;
    bool is_sealed = json_bool_or(session->record, "sealed", false);
    json_auto_t *result = json_pack("{so sb}", "text",
                                    json_sprintf("The browser is closed. Its session %s is %s.",
                                                 session->id, is_sealed ? "sealed" : "not sealed"),
                                    "isError", !is_sealed);
    waiter->on_result(waiter->user, result, NULL);
}

static bool begin(struct tool_runner *runner, const struct principal *principal,
                  struct active_session *session, const char *tool, json_t *arguments,
                  struct waiter waiter, struct error *err) {
    if (!principal->role || !principal_may_connect(principal, session->key))
        return error_set(err, ERR_DENIED,
                         "only the key that started a session, or an admin, may use its tools");
    if (session->state != SESSION_RUNNING)
        return error_set(err, ERR_CONFLICT, "the session %s has ended; start a new one",
                         session->id);
    if (text_equals(tool, TOOL_CLOSE)) {
        active_session_await_finish(session, on_closed,
                                    memcpy(memory_new(sizeof waiter), &waiter, sizeof waiter));
        registry_end(runner->registry, session, "released", NULL, principal->name);
        return true;
    }
    struct helper *helper = find_or_start(runner, session, err);
    if (!helper)
        return false;
    if (helper->waiting == MAX_WAITING)
        return error_set(err, ERR_LIMIT,
                         "%d calls wait for this browser already; wait for their results",
                         MAX_WAITING);
    helper->waiters[helper->waiting++] = waiter;
    channel_send_note(helper->channel, json_pack("{ss ss sO}", "type", TOOLS_CALL, "tool", tool,
                                                 "arguments", arguments));
    return true;
}

void tool_runner_call(struct tool_runner *runner, const struct principal *principal,
                      struct active_session *session, const char *tool, json_t *arguments,
                      result_fn *on_result, void *user) {
    struct error err;
    if (!begin(runner, principal, session, tool, arguments, (struct waiter){on_result, user}, &err))
        callback_result(session->loop, on_result, user, NULL, &err);
}

struct tool_runner *tool_runner_new(struct registry *registry, uid_t sandbox_uid) {
    struct tool_runner *runner = memory_new(sizeof *runner);
    *runner = (struct tool_runner){.registry = registry, .sandbox_uid = sandbox_uid};
    return runner;
}
