#include "orchestrator/server/api/connect_urls.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/server/access/link_token.h"
#include "orchestrator/server/access/session_token.h"

json_t *connect_url(const struct connect_urls *urls, const struct request *request,
                    const char *id) {
    AUTO_FREE char *base = address_base(urls->address, request);
    AUTO_FREE char *token = session_token_make(urls->data, id);
    return json_sprintf("ws%s/devtools/browser/%s", base + strlen("http"), token);
}

json_t *connect_page_url(const struct connect_urls *urls, const struct request *request,
                         const char *id, const char *target_id) {
    if (!text_is_name(target_id))
        return NULL;
    json_auto_t *browser = connect_url(urls, request, id);
    return json_sprintf("%s/devtools/page/%s", json_string_value(browser), target_id);
}

json_t *connect_link_url(const struct connect_urls *urls, const struct request *request,
                         const char *id, const json_t *link) {
    AUTO_FREE char *base = address_base(urls->address, request);
    AUTO_FREE char *token = link_token_make(urls->data, id, link);
    return json_sprintf("%s/view#%s", base, token);
}
