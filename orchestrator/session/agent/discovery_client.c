#include "orchestrator/session/agent/discovery_client.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/wire/messages.h"

#define REPLY_LIMIT (8 * MIB)

void discovery_client_run(const json_t *command, struct cdp_client *client) {
    json_auto_t *numbered = json_deep_copy(command);
    json_put(numbered, "id", json_integer(1));
    AUTO_FREE char *text = json_compact(numbered);
    cdp_client_feed(client, span_of(text), true);
}

static json_t *list_targets(const struct tabs *tabs, const json_t *infos) {
    const struct target *shown = tabs_shown(tabs);
    json_t *list = json_array(), *info;
    size_t index;
    json_array_foreach (infos, index, info) {
        if (cdp_url_is_internal(json_text_or(info, "url", "")))
            continue;
        bool is_shown = shown && text_equals(json_text_at(info, "targetId"), shown->id);
        json_array_insert(list, is_shown ? 0 : json_array_size(list), info);
    }
    return list;
}

static json_t *failure(enum error_kind kind, const char *message) {
    return json_pack("{ss si so}", "type", MESSAGE_ANSWER, "kind", kind, "message",
                     json_clean(message));
}

static enum error_kind kind_of_error(const json_t *command, const char *message) {
    if (text_starts(message, "Vitrine refused"))
        return ERR_DENIED;
    return json_at(command, "params.targetId") ? ERR_NOT_FOUND : ERR_INVALID;
}

json_t *discovery_client_answer(const struct tabs *tabs, const json_t *command,
                                const struct span *parts, size_t count) {
    AUTO_BYTES struct bytes text = {.limit = REPLY_LIMIT};
    struct error err;
    for (size_t i = 0; i < count; i++)
        if (!bytes_add(&text, parts[i], &err))
            return failure(ERR_TOO_LARGE, "the answer is over 8 MiB; ask over the WebSocket");
    json_auto_t *reply = cdp_parse(bytes_span(&text), &err);
    if (!reply)
        return failure(ERR_SYSTEM, err.message);
    if (!json_at(reply, "id"))
        return NULL;
    const char *error = json_text_at(reply, "error.message");
    if (error)
        return failure(kind_of_error(command, error), error);
    json_t *result = json_at(reply, "result"), *infos = json_at(result, "targetInfos");
    return json_pack("{ss so?}", "type", MESSAGE_ANSWER, "result",
                     infos ? list_targets(tabs, infos) : json_incref(result));
}
