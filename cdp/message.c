#include "cdp/message.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

enum member {
    MEMBER_ID,
    MEMBER_METHOD,
    MEMBER_SESSION,
    MEMBER_PARAMS,
    MEMBER_RESULT,
    MEMBER_ERROR
};
static const char *const member_names[] = {"id",     "method", "sessionId",
                                           "params", "result", "error"};

/* Names go back into messages as they are, so they may hold nothing that JSON would escape. */
static bool read_name(struct span value, char *out, size_t size) {
    bool ok = cdp_string(value, out, size);
    for (const char *c = out; ok && *c; c++)
        ok = isalnum((unsigned char)*c) || strchr("._-", *c);
    if (!ok)
        out[0] = '\0';
    return ok;
}

static bool read_member(enum member member, struct span value, struct cdp_message *out,
                        struct error *err) {
    double id = 0;
    switch (member) {
    case MEMBER_ID:
        out->has_id =
            cdp_number(value, &id) && id > -9e15 && id < 9e15 && id == (double)(int64_t)id;
        out->id = out->has_id ? (int64_t)id : 0;
        return out->has_id || error_set(err, ERR_INVALID, "\"id\" must be a whole number");
    case MEMBER_METHOD:
        return read_name(value, out->method, sizeof out->method) ||
               error_set(err, ERR_INVALID, "\"method\" must be a name such as \"Page.navigate\"");
    case MEMBER_SESSION:
        return span_equals(value, "null") || read_name(value, out->session, sizeof out->session) ||
               error_set(err, ERR_INVALID, "\"sessionId\" must be an id that the browser gave");
    case MEMBER_PARAMS:
        if (span_equals(value, "null"))
            return true;
        out->params = value;
        return value.data[0] == '{' || error_set(err, ERR_INVALID, "\"params\" must be an object");
    case MEMBER_RESULT:
        out->result = value;
        return true;
    case MEMBER_ERROR:
        out->error = value;
        return true;
    }
    return false;
}

static bool read_envelope(struct span text, bool command, struct cdp_message *out,
                          struct error *err) {
    *out = (struct cdp_message){0};
    struct cdp_walk walk = cdp_walk_begin(text);
    walk.max_depth = command ? CDP_COMMAND_DEPTH : CDP_MAX_DEPTH;
    size_t known = command ? MEMBER_PARAMS + 1 : COUNT(member_names);
    unsigned seen = 0;
    bool ok = true; /* reading goes on after a fault, since the id may come later */
    while (walk.closer == '}' && cdp_walk_next(&walk)) {
        char key[16];
        cdp_string(walk.key, key, sizeof key);
        size_t member = 0;
        while (member < known && strcmp(key, member_names[member]) != 0)
            member++;
        if (member == known) {
            if (command)
                ok = error_set(err, ERR_INVALID,
                               "a command may hold only id, method, params and sessionId");
        } else if (seen & 1U << member) {
            ok = error_set(err, ERR_INVALID, "\"%s\" is repeated; send each key once", key);
        } else {
            ok = read_member((enum member)member, walk.value, out, err) && ok;
            seen |= 1U << member;
        }
    }
    if (walk.bad || !walk.done)
        return error_set(err, ERR_INVALID,
                         "a message must be one JSON object in UTF-8, at most %zu levels deep",
                         walk.max_depth);
    return ok;
}

bool cdp_message_read(struct span text, struct cdp_message *out, struct error *err) {
    return read_envelope(text, false, out, err);
}

bool cdp_message_read_command(struct span text, struct cdp_message *out, struct error *err) {
    if (!read_envelope(text, true, out, err))
        return false;
    if (!out->has_id || !out->method[0])
        return error_set(err, ERR_INVALID, "a command needs an \"id\" and a \"method\"");
    return true;
}

void cdp_message_write(const struct cdp_message *message, struct cdp_pieces *out) {
    char id[32] = "", method[CDP_METHOD_SIZE + 16] = "";
    if (message->has_id)
        snprintf(id, sizeof id, "\"id\":%lld,", (long long)message->id);
    if (message->method[0])
        snprintf(method, sizeof method, "\"method\":\"%s\",", message->method);
    const char *key = message->method[0] ? "params" : "result";
    struct span body = message->method[0] ? message->params : message->result;
    if (message->error.data) {
        key = "error";
        body = message->error;
    }
    snprintf(out->head, sizeof out->head, "{%s%s\"%s\":", id, method, key);
    out->count = 0;
    out->parts[out->count++] = span_of(out->head);
    out->parts[out->count++] = body.data ? body : SPAN("{}");
    if (message->session[0]) {
        out->parts[out->count++] = SPAN(",\"sessionId\":\"");
        out->parts[out->count++] = span_of(message->session);
    }
    out->parts[out->count++] = message->session[0] ? SPAN("\"}") : SPAN("}");
    out->len = 0;
    for (size_t i = 0; i < out->count; i++)
        out->len += out->parts[i].len;
}

char *cdp_error_text(int code, const char *message) {
    json_auto_t *error = json_pack("{si so}", "code", code, "message", json_clean(message));
    return json_compact(error);
}
