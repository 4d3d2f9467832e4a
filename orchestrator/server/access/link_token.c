#include "orchestrator/server/access/link_token.h"

#include "base/memory.h"

char *link_token_make(const struct data_folder *data, const char *session, const json_t *link) {
    AUTO_FREE char *claim =
        memory_format(LINK_TOKEN_START "%s.%s.%s", session, json_text_or(link, "id", ""),
                      json_bool_or(link, "control", false) ? "control" : "view");
    return memory_format("%s.%s", claim, mac_sign(&data->mac_key, "link", span_of(claim)).hex);
}

struct principal *link_token_read(const struct data_folder *data, const char *token) {
    const char *dot = strrchr(token, '.');
    struct span claim = {token, dot ? (size_t)(dot - token) : 0};
    if (!dot || !crypto_text_equals(dot + 1, mac_sign(&data->mac_key, "link", claim).hex))
        return NULL;
    span_cut(&claim, '.');
    struct span session = span_cut(&claim, '.'), id = span_cut(&claim, '.');
    AUTO_FREE char *name = memory_format(LINK_NAME_START "%.*s", (int)id.len, id.data);
    struct principal *link = principal_new(name, NULL, NULL, "", NULL);
    link->role = span_equals(claim, "control") ? ROLE_CONTROL_LINK : ROLE_VIEW_LINK;
    link->role_name = "link";
    span_copy(session, link->session, sizeof link->session);
    return link;
}
