#include "orchestrator/server/api/browserbase/api_debug.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/api/cdp/connect.h"
#include "orchestrator/server/api/rest/api_sessions.h"

static json_t *with_view(const char *view) {
    return json_pack("{ss ss}", "debuggerUrl", view, "debuggerFullscreenUrl", view);
}

static void answered(void *user, struct live *live) {
    struct request *request = user;
    struct error err;
    if (!live_check_answer(live, &err)) {
        http_reply_error(request, &err);
        return;
    }
    const char *id = live->host->id;
    bool connects = api_may_connect(request->key, live->record);
    AUTO_FREE char *base = address_base(request);
    AUTO_FREE char *view = memory_format("%s/#/sessions/%s", base, id);
    json_t *urls = with_view(view), *pages = json_array(), *tab;
    size_t index;
    json_array_foreach (json_at(live->answer, "state.tabs"), index, tab) {
        const char *target = json_text_or(tab, "targetId", "");
        json_t *page = json_pack("{ss ss ss ss}", "id", target, "url", json_text_or(tab, "url", ""),
                                 "title", json_text_or(tab, "title", ""), "faviconUrl", "");
        json_object_update_new(page, with_view(view));
        if (connects)
            json_object_set_new(page, "wsUrl", connect_page_url(request, id, target));
        json_array_append_new(pages, page);
    }
    json_put(urls, "pages", pages);
    if (connects)
        json_put(urls, "wsUrl", connect_url(request, id));
    http_reply_json(request, 200, urls);
}

static bool check_expiry(const struct request *request, const json_t *record, struct error *err) {
    const char *asked = http_query(request, "expiresIn");
    int64_t left = (clock_parse(json_text_or(record, "expiresAt", "")) - clock_wall_ms()) / 1000;
    int64_t seconds = 0;
    return !asked || text_to_number(span_of(asked), left, INT32_MAX, &seconds) ||
           error_set(err, ERR_INVALID,
                     "expiresIn: the URLs last as long as the session, which has %lld seconds "
                     "left; leave it out, or give the session a shorter timeout",
                     (long long)left);
}

bool api_debug(struct server *server, struct request *request, struct error *err) {
    static const struct schema fields[] = {{.key = "expiresIn", .type = SCHEMA_TEXT}, {0}};
    (void)server;
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, request->query,
                      err))
        return false;
    struct live *live = api_running_session(request);
    if (live && !check_expiry(request, live->record, err))
        return false;
    if (live)
        live_ask(live, json_pack("{ss ss}", "type", "steer", "key", key_name(request->key)),
                 answered, request);
    return true;
}
