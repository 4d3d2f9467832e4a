#include "recorder/log/protocol_log.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/log/action_log.h"

#define FLUSH_BYTES (64 * KIB)

struct conversion {
    const char *session;
    int out_fd;
    struct action_chain chain;
    struct bytes out;
    int64_t count;
    struct error failure;
};

/* The log has a command's parameters only under recording.commands "full", as text that may have
 * been cut off. */
static json_t *command_parameters(const json_t *entry) {
    struct span text = json_span(json_object_get(entry, "params"));
    json_auto_t *whole = text.len ? json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL) : NULL;
    if (json_is_object(whole))
        return json_incref(whole);
    json_t *known = json_pack("{sO* sO* sO*}", "url", json_at(entry, "url"), "x",
                              json_at(entry, "x"), "y", json_at(entry, "y"));
    json_object_update(known, json_at(entry, "override"));
    return known;
}

static json_t *convert(json_t *entry, const char *session) {
    const char *type = json_text_or(entry, "type", "");
    bool is_command = text_equals(type, "command");
    json_int_t time = clock_parse(json_text_or(entry, "time", ""));
    json_auto_t *message =
        json_pack("{so so}", "method",
                  is_command ? json_string(json_text_or(entry, "method", ""))
                             : json_sprintf("Vitrine.log.%s", type),
                  "params", is_command ? command_parameters(entry) : json_incref(entry));
    AUTO_FREE char *raw = json_compact(message);
    json_t *log = json_pack(
        "{sO ss sI sI s{sO ss sI}}", "method", json_at(message, "method"), "sessionId", session,
        "pageId", (json_int_t)json_int_or(entry, "tab", 0), "timestamp", time, "request", "params",
        json_at(message, "params"), "rawBody", raw, "timestamp", time);
    const char *refusal = json_text_or(entry, "refused", json_text_at(entry, "failed"));
    if (is_command && refusal) {
        json_auto_t *reply = json_pack("{s{ss}}", "error", "message", refusal);
        AUTO_FREE char *raw_reply = json_compact(reply);
        json_put(log, "response",
                 json_pack("{s{} ss sI}", "result", "rawBody", raw_reply, "timestamp", time));
    }
    return log;
}

static bool flush(struct conversion *conversion, struct error *err) {
    bool ok = file_write_all(conversion->out_fd, bytes_span(&conversion->out), err);
    conversion->out.len = 0;
    return ok;
}

static bool add(struct conversion *conversion, struct span line, struct error *err) {
    json_auto_t *entry = json_loadb(line.data, line.len, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(entry))
        return error_set(err, ERR_INVALID, "entry %lld is not JSON",
                         (long long)conversion->count + 1);
    json_auto_t *log = convert(entry, conversion->session);
    AUTO_FREE char *text = json_compact(log);
    if (!bytes_format(&conversion->out, err, "%s%s", conversion->count++ ? "," : "", text))
        return false;
    return conversion->out.len < FLUSH_BYTES || flush(conversion, err);
}

static void on_line(void *user, struct span line) {
    struct conversion *conversion = user;
    struct error err;
    if (!conversion->failure.kind && !add(conversion, line, &err))
        conversion->failure = err;
}

static bool feed(void *user, struct span piece, struct error *err) {
    struct conversion *conversion = user;
    bool ok = action_chain_feed(&conversion->chain, piece, err);
    if (conversion->failure.kind)
        *err = conversion->failure;
    return ok && !conversion->failure.kind;
}

bool protocol_log_write(int log_fd, const char *session, int out_fd, struct error *err) {
    struct conversion conversion = {session, out_fd, .out.limit = 16 * ACTION_LINE_LIMIT};
    action_chain_init(&conversion.chain);
    conversion.chain.on_line = on_line;
    conversion.chain.user = &conversion;
    bool ok = bytes_add(&conversion.out, SPAN("["), err) &&
              file_pour(log_fd, feed, &conversion, err) &&
              bytes_add(&conversion.out, SPAN("]"), err) && flush(&conversion, err);
    action_chain_clear(&conversion.chain);
    bytes_clear(&conversion.out);
    return ok;
}
