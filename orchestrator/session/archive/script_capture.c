#include "orchestrator/session/archive/script_capture.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/bounded_map.h"
#include "orchestrator/session/core/command_mask.h"
#include "orchestrator/session/core/journal.h"

#define MAX_REMEMBERED 5000
#define LIBRARY_SIZE                                                             \
    (64 * KIB) /* clients send theirs to each page, and parsing those takes time \
                */

struct script_capture {
    struct session *session;
    struct spooler *spooler;
    json_t *spooled; /* as keys: the hashes of scripts */
};

/* The methods by which a client can make a page run code, and the parameter that has it. */
static const char *const methods[][2] = {
    {"Runtime.callFunctionOn", "functionDeclaration"},
    {"Runtime.evaluate", "expression"},
    {"Runtime.compileScript", "expression"},
    {"Page.addScriptToEvaluateOnNewDocument", "source"},
    {"Page.addScriptToEvaluateOnLoad", "scriptSource"},
    {"Page.reload", "scriptToEvaluateOnLoad"},
    {"Page.setDocumentContent", "html"},
    {"Debugger.evaluateOnCallFrame", "expression"},
    {"Debugger.setScriptSource", "scriptSource"},
    {"Debugger.setBreakpoint", "condition"},
    {"Debugger.setBreakpointByUrl", "condition"},
    {"Debugger.setBreakpointOnFunctionCall", "condition"},
};

static struct span source_of(const struct cdp_command *command, struct span params) {
    for (size_t i = 0; i < COUNT(methods); i++)
        if (command_is(command, methods[i][0]))
            return cdp_find_last(params, methods[i][1]);
    return (struct span){0};
}

/* NULL if `params` can stay as they are. */
static char *without_assignments(struct span params, struct span source) {
    struct error err;
    if (source.len > LIBRARY_SIZE || !span_contains(params, ".value"))
        return NULL;
    json_auto_t *parsed = cdp_parse(params, &err);
    command_mask_assignments(parsed);
    return parsed ? json_compact(parsed) : NULL;
}

/* vitrine-tools runs an agent's function with a user's gesture, and its own scripts without one. */
static bool is_own_script(const struct cdp_command *command) {
    return command_sender(command)->is_tools &&
           !cdp_find(command->message->params, "userGesture").data;
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct script_capture *capture = user;
    if (is_own_script(command))
        return true;
    struct span params = command->message->params;
    struct span source = refusal || !spooler_keeps_sent(capture->spooler)
                             ? (struct span){0}
                             : source_of(command, params);
    if (source.len <= strlen("\"\""))
        return true;
    AUTO_FREE char *masked = without_assignments(params, source);
    if (masked) {
        params = span_of(masked);
        source = source_of(command, params);
    }
    struct digest hash = crypto_digest(source);
    if (!json_object_get(capture->spooled, hash.hex)) {
        bounded_map_put(capture->spooled, hash.hex, json_true(), MAX_REMEMBERED);
        if (!spooler_add_sent(capture->spooler, SPOOL_SCRIPT, json_pack("{ss}", "hash", hash.hex),
                              source))
            return false;
    }
    json_t *fields =
        json_pack("{sI ss ss}", "seq", (json_int_t)journal_last_seq(capture->session->journal),
                  "method", command->message->method, "hash", hash.hex);
    return spooler_add_sent(capture->spooler, SPOOL_CALL, fields,
                            cdp_find_last(params, "arguments"));
}

struct script_capture *script_capture_new(struct session *session, struct spooler *spooler) {
    struct script_capture *capture = memory_new(sizeof *capture);
    *capture = (struct script_capture){session, spooler, json_object()};
    return capture;
}

static void destroy(void *user) {
    struct script_capture *capture = user;
    json_decref(capture->spooled);
    free(capture);
}

const struct part script_capture_part = {.free = destroy};
const struct command_handler script_capture_commands = {.on_command = on_command};
