#include "orchestrator/server/tools/capture.h"

#include "base/memory.h"

/* Its steps follow one another from the end of this file upward. */
struct capture {
    struct tool_runner *runner;
    struct principal *principal;
    struct active_session *session;
    json_t *body, *file;
    struct error failure; /* its kind is 0 if there is none */
    result_fn *on_captured;
    void *user;
};

static void finish(void *user, json_t *result, const struct error *failure) {
    AUTO_FREE struct capture *capture = user;
    if (!capture->failure.kind && failure)
        capture->failure = *failure;
    if (!capture->failure.kind && json_bool_or(result, "isError", false))
        error_set(&capture->failure, ERR_SYSTEM,
                  "the evidence could not be sealed; see the server's log");
    if (!capture->failure.kind)
        json_put(capture->file, "sessionId", json_string(capture->session->id));
    else if (capture->session)
        error_prefix(&capture->failure, "session %s", capture->session->id);
    capture->on_captured(capture->user, capture->failure.kind ? NULL : capture->file,
                         capture->failure.kind ? &capture->failure : NULL);
    json_decref(capture->file);
    json_decref(capture->body);
    active_session_unref(capture->session);
    principal_unref(capture->principal);
}

static void call(struct capture *capture, const char *tool, result_fn *on_result) {
    tool_runner_call(capture->runner, capture->principal, capture->session, tool, capture->body,
                     on_result, capture);
}

static bool has_failed(struct capture *capture, const json_t *result, const struct error *failure) {
    if (failure)
        capture->failure = *failure;
    else if (json_bool_or(result, "isError", false))
        error_set(&capture->failure, ERR_CONFLICT, "%.550s", json_text_or(result, "text", ""));
    return capture->failure.kind != 0;
}

static void on_read(void *user, json_t *result, const struct error *failure) {
    struct capture *capture = user;
    if (!has_failed(capture, result, failure))
        capture->file = json_incref(json_at(result, "file"));
    if (!capture->failure.kind && !json_is_object(capture->file))
        error_set(&capture->failure, ERR_SYSTEM, "the page gave nothing");
    call(capture, TOOL_CLOSE, finish);
}

static void on_loaded(void *capture, json_t *result, const struct error *failure) {
    if (has_failed(capture, result, failure))
        call(capture, TOOL_CLOSE, finish);
    else
        call(capture, "capture", on_read);
}

static void on_started(void *user, struct active_session *session, const struct error *failure) {
    struct capture *capture = user;
    if (failure) {
        finish(capture, NULL, failure);
        return;
    }
    capture->session = active_session_ref(session);
    call(capture, "browser_navigate", on_loaded);
}

bool capture_begin(struct capture_needs needs, struct principal *principal, json_t *body,
                   result_fn *on_captured, void *user, struct error *err) {
    static const char *const formats[] = {"markdown", "png", "pdf", NULL};
    static const struct schema fields[] = {
        {"url", SCHEMA_TEXT, .required = true, .max = 1 << 20},
        {"format", SCHEMA_TEXT, .choices = formats},
        {"fullPage", SCHEMA_BOOLEAN, .required = false},
        {"identity", SCHEMA_TEXT, .check = schema_check_name},
        {0},
    };
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, body, err))
        return false;
    struct capture *capture = memory_new(sizeof *capture);
    *capture = (struct capture){needs.runner, principal_ref(principal), .body = json_incref(body),
                                .on_captured = on_captured, .user = user};
    json_auto_t *options = json_pack("{sO*}", "identity", json_at(body, "identity"));
    json_put(options, "browserSettings.context.persist", json_false());
    starting_begin(needs.starting, principal, options, ADMIT_AGENT, on_started, capture);
    return true;
}
