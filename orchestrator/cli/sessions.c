#include "orchestrator/cli/sessions.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"
#include "recorder/narrate.h"

json_t *sessions_cli_create(struct invocation *call, bool keep_alive, struct error *err) {
    json_auto_t *options =
        json_pack("{ss* sb}", "identity", flag_text(call, "identity"), "keepAlive", keep_alive);
    if (!options) {
        error_set(err, ERR_INVALID, "--identity is not valid UTF-8");
        return NULL;
    }
    size_t index;
    json_t *pair, *metadata = json_object();
    json_array_foreach (json_object_get(call->flags, "metadata"), index, pair) {
        struct span value = json_span(pair), name = span_cut(&value, '=');
        json_object_setn_new(metadata, name.data, name.len, json_clean_span(value, 8 * KIB));
    }
    if (flag_is_set(call, "context") || flag_is_set(call, "read-only") ||
        flag_is_set(call, "persist"))
        json_put(options, "browserSettings.context",
                 json_pack("{sO* sb}", "id", json_at(call->flags, "context"), "persist",
                           flag_is_set(call, "persist") && !flag_is_set(call, "read-only")));
    json_put(options, "userMetadata", metadata);
    if (!json_object_size(metadata))
        json_object_del(options, "userMetadata");
    return flag_put_number(call, "timeout", options, "timeout", err)
               ? client_call("POST", options, err, "/v1/sessions")
               : NULL;
}

json_t *sessions_cli_end(const char *id, struct error *err) {
    json_auto_t *body = json_pack("{ss}", "status", "REQUEST_RELEASE");
    return client_call("POST", body, err, "/v1/sessions/%s", id);
}

static bool print_session(const struct invocation *call, json_t *session) {
    if (session && !output_json(call, session))
        output_fields(session);
    json_decref(session);
    return session != NULL;
}

static bool create(struct invocation *call, struct error *err) {
    return print_session(call, sessions_cli_create(call, flag_is_set(call, "keep-alive"), err));
}

static bool show(struct invocation *call, struct error *err) {
    return print_session(call, client_call("GET", NULL, err, "/v1/sessions/%s", call->args[0]));
}

static bool end(struct invocation *call, struct error *err) {
    return print_session(call, sessions_cli_end(call->args[0], err));
}

static bool list(struct invocation *call, struct error *err) {
    static const struct column columns[] = {
        {"ID", "id"},         {"IDENTITY", "identity"},  {"KEY", "key"},
        {"STATUS", "status"}, {"CREATED", "createdAt"},  {"REFUSALS", "usage.refusals"},
        {"SEALED", "sealed"}, {"ENDED BY", "endReason"}, {0},
    };
    json_auto_t *query = json_copy(call->flags);
    json_object_del(query, "json");
    AUTO_FREE char *path = client_add_query(memory_text("/v1/sessions"), query);
    json_auto_t *sessions = client_send("GET", path, (struct span){0}, err);
    if (sessions && !output_json(call, sessions))
        output_table(sessions, columns,
                     json_object_size(query)
                         ? "No session matches."
                         : "No sessions yet. Start one: vitrine session create");
    return sessions != NULL;
}

static void print_entry(void *user, struct span line, const json_t *entry) {
    const struct invocation *call = user;
    if (flag_is_set(call, "json")) {
        printf("%.*s\n", (int)line.len, line.data);
    } else {
        AUTO_FREE char *sentence = narrate_entry(entry);
        output_line(stdout, "%5lld  %9s  %-8s %s", (long long)json_int_or(entry, "seq", 0),
                    narrate_position(json_int_or(entry, "ms", 0)).text,
                    json_text_or(entry, "actor", ""), sentence);
    }
    if (flag_is_set(call, "follow"))
        fflush(stdout);
}

static bool show_log(struct invocation *call, struct error *err) {
    json_auto_t *numbers = json_object();
    return flag_put_number(call, "after", numbers, "after", err) &&
           client_read_log(call->args[0], json_int_or(numbers, "after", 0),
                           flag_is_set(call, "follow"), print_entry, call, err);
}

static const struct flag create_flags[] = {
    SESSION_FLAGS,
    {"keep-alive", .help = "keep it when its last client leaves"},
    FLAG_JSON,
    {0},
};

static const struct flag list_flags[] = {
    {"identity", "NAME", .help = "only this identity's"},
    {"status", "STATUS", .help = "PENDING, RUNNING, COMPLETED, TIMED_OUT or ERROR"},
    {"limit", "N", .help = "at most this many; 100 by default"},
    {"before", "ID", .help = "the next page: those older than this one"},
    FLAG_JSON,
    {0},
};

static const struct flag log_flags[] = {
    {"follow", .help = "go on until the session ends", .letter = 'f'},
    {"after", "SEQ", .help = "start after this entry"},
    {"json", .help = "print the entries as they are stored, as JSON Lines"},
    {0},
};

const struct command session_commands[] = {
    {"session create", "", "Start a session and print its connect URL", .flags = create_flags,
     .run = create},
    {"session list", "", "List sessions, newest first", .flags = list_flags, .run = list},
    {"session show", "ID", "Show one session", 1, 1, json_flags, .run = show},
    {"session log", "ID", "Print a session's action log", 1, 1, log_flags, .run = show_log},
    {"session end", "ID", "End a session and seal it", 1, 1, json_flags, .run = end},
    {0},
};
