#include "orchestrator/cli/commands/sessions.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"
#include "recorder/archive/notes.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/bundle_extract.h"
#include "recorder/log/narrate.h"

#include <sys/mman.h>

bool sessions_cli_is_bundle(const char *source) {
    return access(source, F_OK) == 0 || strpbrk(source, "/.");
}

static int open_archive(const char *source, struct error *err) {
    int fd = text_ends(source, ".wacz") ? open(source, O_RDONLY | O_CLOEXEC)
                                        : bundle_extract(source, BAG_ARCHIVE, err);
    if (fd < 0 && text_ends(source, ".wacz"))
        error_set(err, ERR_INVALID, "cannot open %s: %m", source);
    else if (fd < 0 && err->kind == ERR_NOT_FOUND)
        error_set(err, ERR_INVALID,
                  "%s has no archive; record the session with recording.archive set to \"full\"",
                  source);
    return fd;
}

json_t *sessions_cli_rerun(const char *source, json_t *options, struct error *err) {
    if (!sessions_cli_is_bundle(source)) {
        json_put(options, "rerun", json_clean_span(span_trim(span_of(source)), 128));
        return client_call("POST", options, err, "/v1/sessions");
    }
    AUTO_FD int fd = open_archive(source, err);
    if (fd < 0)
        return NULL;
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    char *content = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (content == MAP_FAILED) {
        error_set(err, ERR_INVALID, "%s is empty or is no file; export the session again", source);
        return NULL;
    }
    AUTO_FREE char *text = json_compact(options);
    AUTO_FREE char *path = client_path("/v1/reruns?options=%s", text);
    json_t *session = client_send("POST", path, (struct span){content, size}, err);
    munmap(content, size);
    return session;
}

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
    if (!flag_put_number(call, "timeout", options, "timeout", err))
        return NULL;
    if (flag_is_set(call, "rerun"))
        return sessions_cli_rerun(flag_text(call, "rerun"), options, err);
    return client_call("POST", options, err, "/v1/sessions");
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

json_t *sessions_cli_filter(const struct invocation *call) {
    static const char *const names[] = {"identity", "key",   "status", "since",  "until",
                                        "host",     "limit", "before", "review", "text"};
    json_t *query = json_pack("{ss* ss*}", "refused", flag_is_set(call, "refused") ? "true" : NULL,
                              "flagged", flag_is_set(call, "flagged") ? "true" : NULL),
           *pair;
    size_t index;
    for (size_t i = 0; i < COUNT(names); i++)
        json_object_set(query, names[i], json_object_get(call->flags, names[i]));
    json_array_foreach (json_object_get(call->flags, "metadata"), index, pair) {
        struct span value = json_span(pair), name = span_cut(&value, '=');
        AUTO_FREE char *key = memory_format("userMetadata.%.*s", (int)name.len, name.data);
        json_object_set_new_nocheck(query, key, json_clean_span(value, 8 * KIB));
    }
    return query;
}

json_t *sessions_cli_find(const json_t *query, struct error *err) {
    AUTO_FREE char *path = client_add_query(memory_text("/v1/sessions"), query);
    return client_send("GET", path, (struct span){0}, err);
}

static json_t *with_flag_counts(json_t *sessions) {
    size_t index;
    json_t *session;
    json_array_foreach (sessions, index, session)
        json_put(session, "flagCount",
                 json_integer((json_int_t)json_array_size(json_at(session, "flags"))));
    return sessions;
}

static bool list(struct invocation *call, struct error *err) {
    static const struct column columns[] = {
        {"ID", "id"},
        {"IDENTITY", "identity"},
        {"KEY", "key"},
        {"STATUS", "status"},
        {"CREATED", "createdAt"},
        {"REFUSALS", "usage.refusals"},
        {"FLAGS", "flagCount"},
        {"REVIEW", "review.verdict"},
        {"SEALED", "sealed"},
        {"HELD", "hold.key"},
        {"ERASED", "erased.time"},
        {"ENDED BY", "endReason"},
        {0},
    };
    static const struct column hit_columns[] = {
        {"ID", "id"},           {"IDENTITY", "identity"},       {"CREATED", "createdAt"},
        {"ENTRY", "match.seq"}, {"SENTENCE", "match.sentence"}, {0},
    };
    json_auto_t *query = sessions_cli_filter(call), *sessions = sessions_cli_find(query, err);
    if (sessions && !output_json(call, sessions))
        output_table(with_flag_counts(sessions), flag_is_set(call, "text") ? hit_columns : columns,
                     json_object_size(query)
                         ? "No session matches."
                         : "No sessions yet. Start one: vitrine session create");
    size_t count = json_array_size(sessions);
    if (count == strtoul(json_text_or(query, "limit", "100"), NULL, 10) &&
        !flag_is_set(call, "json"))
        output_line(stderr, "For the next page, add: --before %s",
                    json_text_or(json_array_get(sessions, count - 1), "id", ""));
    return sessions != NULL;
}

/* A spreadsheet would run a cell that starts as a formula does, so that gets an apostrophe. */
static void print_cell(const char *text, const char *ending) {
    const char *start = text + strspn(text, " ");
    fputs(*start && strchr("=+-@\t\r\n", *start) ? "\"'" : "\"", stdout);
    for (struct span rest = span_of(text); rest.data;) {
        struct span piece = span_cut(&rest, '"');
        AUTO_FREE char *plain = memory_format("%.*s", (int)piece.len, piece.data);
        text_print_lines(stdout, plain, "\n");
        fputs(rest.data ? "\"\"" : "\"", stdout);
    }
    fputs(ending, stdout);
}

static const char *const csv_columns[] = {"seq",  "time",    "ms",   "actor", "key", "source",
                                          "type", "verdict", "name", "text",  "url", "host"};

struct printing {
    const struct invocation *call;
    json_t *notes; /* of the session's archive */
};

static void print_entry(void *user, struct span line, const json_t *logged) {
    const struct printing *printing = user;
    const struct invocation *call = printing->call;
    json_auto_t *entry = json_copy((json_t *)logged);
    notes_join(printing->notes, entry);
    AUTO_FREE char *sentence = narrate_entry(entry);
    bool is_protocol =
        text_equals(json_text_at(entry, "type"), "command") && narrate_is_routine(entry);
    if (flag_is_set(call, "json")) {
        printf("%.*s\n", (int)line.len, line.data);
    } else if (!flag_is_set(call, "all") && is_protocol) {
        return;
    } else if (flag_is_set(call, "csv")) {
        for (size_t i = 0; i < COUNT(csv_columns); i++) {
            const json_t *value = json_object_get(entry, csv_columns[i]);
            AUTO_FREE char *written = value ? json_compact(value) : memory_text("");
            print_cell(json_string_value(value) ?: written, ",");
        }
        print_cell(sentence, "\r\n");
    } else {
        output_line(stdout, "%5lld  %9s  %-8s %s", (long long)json_int_or(entry, "seq", 0),
                    narrate_position(json_int_or(entry, "ms", 0)).text,
                    json_text_or(entry, "actor", ""), sentence);
    }
    if (flag_is_set(call, "follow"))
        fflush(stdout);
}

/* A session has them once it is sealed, if it has an archive. */
static json_t *read_notes(const char *id, struct error *err) {
    json_auto_t *session = client_call("GET", NULL, err, "/v1/sessions/%s", id);
    AUTO_FREE char *path = client_path("/v1/sessions/%s/archive?format=notes", id);
    AUTO_BYTES struct bytes lines = {.limit = SIZE_MAX / 4};
    struct client_request request = {"GET", path, .sink = client_collect, .user = &lines};
    if (!session || (json_at(session, "archive.mode") && !client_stream(&request, err)))
        return NULL;
    return notes_by_seq(bytes_span(&lines));
}

static bool show_log(struct invocation *call, struct error *err) {
    json_auto_t *numbers = json_object();
    if (flag_is_set(call, "csv") && flag_is_set(call, "json"))
        return error_set(err, ERR_INVALID, "choose --csv or --json") || command_misused(call);
    json_auto_t *notes = flag_is_set(call, "json") ? json_object() : read_notes(call->args[0], err);
    if (!notes)
        return false;
    /* The byte order mark makes spreadsheets read it as UTF-8. */
    for (size_t i = 0; flag_is_set(call, "csv") && i <= COUNT(csv_columns); i++)
        printf("%s%s", i ? "," : "\xef\xbb\xbf",
               i < COUNT(csv_columns) ? csv_columns[i] : "description\r\n");
    return flag_put_number(call, "after", numbers, "after", err) &&
           client_read_log(call->args[0], json_int_or(numbers, "after", 0),
                           flag_is_set(call, "follow"), print_entry,
                           &(struct printing){call, notes}, err);
}

static const struct flag create_flags[] = {
    SESSION_FLAGS,
    {"keep-alive", .help = "keep it when its last client leaves"},
    FLAG_JSON,
    {0},
};

static const struct flag list_flags[] = {
    FILTER_FLAGS,
    {"limit", "N", .help = "at most this many; 100 by default"},
    {"before", "ID", .help = "the next page: those older than this one"},
    FLAG_JSON,
    {0},
};

static const struct flag log_flags[] = {
    {"follow", .help = "go on until the session ends", .letter = 'f'},
    {"all", .help = "also show protocol commands"},
    {"csv", .help = "print CSV that is safe to open in a spreadsheet"},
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
