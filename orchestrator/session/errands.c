#include "orchestrator/session/errands.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/tabs.h"

#define REPLY_LIMIT (8 * MIB)

void errand_run(const json_t *errand, struct cdp_client *client) {
    json_auto_t *command = json_deep_copy(errand);
    json_put(command, "id", json_integer(1));
    AUTO_FREE char *text = json_compact(command);
    cdp_client_feed(client, span_of(text), true);
}

static json_t *list_targets(const struct session *session, const json_t *infos) {
    json_t *list = json_array(), *info;
    size_t index;
    json_array_foreach (infos, index, info) {
        if (cdp_url_is_internal(json_text_or(info, "url", "")))
            continue;
        bool shown = text_equals(json_text_at(info, "targetId"), tabs_target(session->tabs, 0));
        json_array_insert(list, shown ? 0 : json_array_size(list), info);
    }
    return list;
}

static json_t *failure(enum error_kind kind, const char *message) {
    return json_pack("{ss si so}", "type", "answer", "kind", kind, "message", json_clean(message));
}

json_t *errand_answer(const struct session *session, const json_t *errand, const struct span *parts,
                      size_t count) {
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
    const char *refusal = json_text_at(reply, "error.message");
    if (refusal)
        return failure(text_starts(refusal, "Vitrine refused") ? ERR_DENIED
                       : json_at(errand, "params.targetId")    ? ERR_NOT_FOUND
                                                               : ERR_INVALID,
                       refusal);
    json_t *result = json_at(reply, "result"), *infos = json_at(result, "targetInfos");
    return json_pack("{ss so?}", "type", "answer", "result",
                     infos ? list_targets(session, infos) : json_incref(result));
}
