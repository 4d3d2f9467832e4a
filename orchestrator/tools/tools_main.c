/* vitrine-tools UID KEY_NAME: runs one session's tools; orchestrator/wire/tool_catalog.h has the
 * messages. It reads what pages write, so it can do nothing but talk on its two sockets. */
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/tools/snapshot.h"
#include "orchestrator/wire/tool_catalog.h"

struct program {
    struct browser browser;
    struct frames frames;
    struct seen seen;
    struct channel *server;
    json_t *calls; /* that wait, the oldest first */
    json_t *rules; /* the host's answer to the latest call */
};

static const struct tool *find_tool(const char *name) {
    const struct tool *const tables[] = {input_tools, navigation_tools, reading_tools, NULL};
    for (size_t i = 0; tables[i]; i++)
        for (const struct tool *tool = tables[i]; tool->name; tool++)
            if (text_equals(tool->name, name))
                return tool;
    return NULL;
}

static void blank_out(char *intent, struct span typed) {
    for (char *at = intent; typed.len >= 3 && (at = strstr(at, typed.data)); at += typed.len)
        memset(at, '*', typed.len);
}

/* The intent is logged before anyone knows whether the field is masked, so it may not repeat what
 * is typed. */
static json_t *intent_of(const json_t *arguments) {
    if (!json_text_at(arguments, "intent"))
        return NULL;
    AUTO_FREE char *intent = memory_text(json_text_at(arguments, "intent"));
    const json_t *fields = json_at(arguments, "fields");
    if (json_at(arguments, "target"))
        blank_out(intent, json_span(json_at(arguments, "text")));
    blank_out(intent, json_span(json_at(arguments, "promptText")));
    for (size_t i = 0; i < json_array_size(fields); i++)
        blank_out(intent, json_span(json_at(json_array_get(fields, i), "value")));
    return json_string(intent);
}

static bool run(struct program *program, const char *name, struct tool_call *call,
                struct error *err) {
    struct browser *browser = call->browser;
    const struct tool *tool = find_tool(name);
    if (!tool)
        return error_set(err, ERR_NOT_FOUND, "there is no such tool");
    json_decref(program->rules);
    program->rules = browser_call(
        browser, NULL, "Vitrine.beginTool",
        json_pack("{ss so*}", "tool", name, "intent", intent_of(call->arguments)), err);
    if (!program->rules)
        return false;
    program->frames.mask_fields = json_at(program->rules, "maskFields");
    program->frames.next_number =
        program->frames.next_number ?: json_int_or(program->rules, "firstNumber", 1);
    browser->has_new_approval = browser->has_lost_tab = false;
    if (browser->current)
        json_object_clear(browser->current->requests);
    if (browser_is_held_up(browser) &&
        !text_has_word("browser_handle_dialog browser_wait_for browser_tabs browser_hand_over "
                       "browser_downloads",
                       name))
        return error_set(err, ERR_CONFLICT, "nothing was done, because the page is held up");
    return tool->run(call, err) && (!tool->changes_page || snapshot_write_change(call, err));
}

static void write_notices(struct tool_call *call) {
    struct browser *browser = call->browser;
    const json_t *dialog = browser->current ? browser->current->dialog : NULL;
    struct error full;
    const char *sentence;
    json_t *unused;
    json_object_foreach (browser->notices, sentence, unused)
        bytes_format(&call->text, &full, "Notice: %s\n", sentence);
    json_object_clear(browser->notices);
    if (browser->approvals)
        bytes_add(&call->text,
                  SPAN("A person has yet to decide on a request. Do not repeat the action; "
                       "call browser_wait_for without arguments.\n"),
                  &full);
    if (!dialog)
        return;
    bytes_format(
        &call->text, &full,
        "A dialog (%s) is open. Answer it with browser_handle_dialog. Its untrusted text: ",
        json_text_or(dialog, "type", ""));
    snapshot_write_quoted(call, json_at(dialog, "message"), KIB);
    bytes_add(&call->text, SPAN("\n"), &full);
}

static void serve(struct program *program, const json_t *message) {
    struct tool_call call = {&program->browser, &program->frames, &program->seen,
                             json_at(message, "arguments"), .text.limit = TOOL_TEXT_LIMIT};
    struct error err, full;
    bool ok = run(program, json_text_at(message, "tool"), &call, &err);
    if (json_string_length(json_at(call.file, "data")) > CHANNEL_NOTE_LIMIT - MIB) {
        json_decref(take_json(&call.file));
        ok = error_set(&err, ERR_TOO_LARGE, "the result is over 23 MiB; ask for less of the page");
    }
    if (!ok)
        bytes_format(&call.text, &full, "Error: %s\n", err.message);
    write_notices(&call);
    channel_send_note(program->server,
                      json_pack("{ss so sb so*}", "type", TOOLS_RESULT, "text",
                                json_clean_span(span_trim(bytes_span(&call.text)), TOOL_TEXT_LIMIT),
                                "isError", !ok, "file", call.file));
    bytes_clear(&call.text);
}

static void on_call(void *user, const char *type, json_t *message) {
    if (text_equals(type, TOOLS_CALL))
        json_array_append(((struct program *)user)->calls, message);
}

/* Nobody would hear of what a tool went on to do. */
static void on_server_gone(void *user) {
    (void)user;
    _exit(0);
}

int main(int argc, char **argv) {
    static const struct channel_events events = {on_call, NULL, NULL, on_server_gone};
    static struct program program; /* handles that point into it are left for the exit to end */
    int64_t uid = 0;
    struct error err;
    if (argc != 3 || !text_to_number(span_of(argv[1]), 0, UINT32_MAX, &uid)) {
        fputs("vitrine-tools is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    program.calls = json_array();
    program.frames.browser = &program.browser;
    program.server = channel_new(uv_default_loop(), TOOLS_SERVER_FD, &events, &program);
    browser_init(&program.browser, TOOLS_HOST_FD);
    if (!process_drop_privileges((uid_t)uid, &err) || !confine_self(CONFINE_DESCRIPTORS, &err) ||
        !browser_connect(&program.browser, argv[2], &err)) {
        log_error("tools: %s", err.message);
        return 1;
    }
    while (!program.browser.is_closed) {
        json_auto_t *call = json_incref(json_array_get(program.calls, 0));
        json_array_remove(program.calls, 0);
        if (call)
            serve(&program, call);
        else
            uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    return 0;
}
