#include "orchestrator/session/cookie_loading.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/session/jar_state.h"
#include "orchestrator/session/series.h"

/* If a host's cookies do not all stay in the browser, the later rounds make room for them. */
#define ROUNDS 3
#define HELD_LIMIT (256 * MIB) /* of requests that wait; past it they go as they are */

struct loading {
    struct jar *jar;
    char context[CDP_ID_SIZE];
    json_t *hosts, *picked; /* no hosts: for a new context */
    size_t next_host, next_cookie;
    int rounds;
    void (*on_done)(void *user);
    void *user;
};

static void advance(void *user, const struct error *failure);

static void read_back(struct loading *loading) {
    jar_read_context(loading->jar, loading->context, advance, loading);
}

static void cookies_set(void *user, const struct cdp_message *reply);

static void set_cookies(struct loading *loading, json_t *cookies) {
    json_t *params = json_pack("{so ss*}", "cookies", cookies, "browserContextId",
                               loading->context[0] ? loading->context : NULL);
    if (!cdp_call(loading->jar->session->pipe, NULL, "Storage.setCookies", params, cookies_set,
                  loading))
        read_back(loading);
}

/* One bad cookie fails a whole list, so then they go one at a time. */
static void cookies_set(void *user, const struct cdp_message *reply) {
    struct loading *loading = user;
    size_t next = loading->next_cookie++;
    if (next && reply->error.data && loading->jar->session->state == SESSION_STARTING)
        json_array_append(loading->jar->refused,
                          json_at(json_array_get(loading->picked, next - 1), "name"));
    if ((!next && !reply->error.data) || next == json_array_size(loading->picked))
        read_back(loading);
    else
        set_cookies(loading, json_pack("[O]", json_array_get(loading->picked, next)));
}

static bool pick(struct loading *loading, struct cookie_mirror *mirror) {
    if (!loading->hosts) {
        loading->picked = loading->rounds++ ? NULL : cookie_mirror_pick(mirror, NULL);
        return json_array_size(loading->picked) > 0;
    }
    cookie_mirror_end_leaving(mirror);
    for (; loading->next_host < json_array_size(loading->hosts); loading->next_host++) {
        const char *host = json_string_value(json_array_get(loading->hosts, loading->next_host));
        if (loading->rounds++ < ROUNDS && cookie_mirror_lacks(mirror, host)) {
            json_auto_t *picked = cookie_mirror_pick(mirror, host);
            loading->picked =
                loading->rounds > 1 ? cookie_mirror_make_room(mirror, host, picked) : json_array();
            json_array_extend(loading->picked, picked);
            return true;
        }
        cookie_mirror_note_served(mirror, host);
        loading->rounds = 0;
    }
    return false;
}

/* It follows a reading, so no waiting cookie goes over a newer one. */
static void advance(void *user, const struct error *failure) {
    (void)failure; /* the rounds run out */
    struct loading *loading = user;
    struct jar_context *context = jar_context(loading->jar, loading->context);
    json_decref(take_json(&loading->picked));
    loading->next_cookie = 0;
    if (context)
        json_decref(take_json(&context->loading));
    if (context && pick(loading, &context->mirror)) {
        context->loading = json_incref(loading->picked);
        set_cookies(loading, json_incref(loading->picked));
        return;
    }
    loading->on_done(loading->user);
    json_decref(loading->hosts);
    json_decref(loading->picked);
    free(loading);
}

static struct loading *loading_new(struct jar *jar, const char *context,
                                   void (*on_done)(void *user), void *user) {
    struct loading *loading = memory_new(sizeof *loading);
    *loading = (struct loading){.jar = jar, .on_done = on_done, .user = user};
    TEXT_SET(loading->context, context);
    return loading;
}

void cookie_loading_fill(struct jar *jar, const char *context, void (*on_done)(void *user),
                         void *user) {
    advance(loading_new(jar, context, on_done, user), NULL);
}

/* One runs at a time: a second for the same host could write over what the site has set since the
 * first let its request go. */
struct serving {
    STAILQ_ENTRY(serving) link;
    struct jar *jar;
    json_t *hosts;
    int awaited;
    void (*on_done)(void *user);
    void *user;
};

static bool lacks_any(struct jar_context *context, const json_t *hosts) {
    size_t index;
    json_t *host;
    json_array_foreach (hosts, index, host)
        if (cookie_mirror_lacks(&context->mirror, json_string_value(host)))
            return true;
    return false;
}

static void context_served(void *user);

static void serve_all(struct jar *jar) {
    for (struct serving *serving; (serving = STAILQ_FIRST(&jar->servings)); free(serving)) {
        struct jar_context *context;
        if (!serving->awaited) {
            serving->awaited = 1;
            LIST_FOREACH (context, &jar->contexts, link) {
                if (!lacks_any(context, serving->hosts))
                    continue;
                struct loading *loading = loading_new(jar, context->id, context_served, serving);
                loading->hosts = json_incref(serving->hosts);
                serving->awaited += 2;
                read_back(loading);
                serving->awaited--;
            }
        }
        if (serving->awaited > 1)
            return;
        serving->on_done(serving->user);
        STAILQ_REMOVE_HEAD(&jar->servings, link);
        json_decref(serving->hosts);
    }
}

static void context_served(void *user) {
    struct serving *serving = user;
    if (--serving->awaited == 1)
        serve_all(serving->jar);
}

void cookie_loading_serve(struct jar *jar, const json_t *hosts, void (*on_done)(void *user),
                          void *user) {
    struct serving *serving = memory_new(sizeof *serving);
    *serving = (struct serving){
        .jar = jar, .hosts = json_copy((json_t *)hosts), .on_done = on_done, .user = user};
    STAILQ_INSERT_TAIL(&jar->servings, serving, link);
    if (STAILQ_FIRST(&jar->servings) == serving)
        serve_all(jar);
}

/* Only the start of the URL is read, which is never escaped. */
json_t *cookie_loading_host(struct span paused) {
    struct span url = cdp_find(paused, "request.url");
    struct host host;
    struct error err;
    return url.len > 2 &&
                   host_parse(url_split((struct span){url.data + 1, url.len - 2}).host, &host, &err)
               ? json_string(host_format(&host, 0).text)
               : NULL;
}

struct held_request {
    struct jar *jar;
    struct cdp_message event;
    void (*resume)(struct session *, const struct cdp_message *);
    char params[];
};

static void let_go(void *user) {
    AUTO_FREE struct held_request *held = user;
    held->jar->held_bytes -= held->event.params.len;
    held->jar->resuming = true;
    held->resume(held->jar->session, &held->event);
    held->jar->resuming = false;
}

static void serve_request(void *user, const struct error *failure) {
    (void)failure; /* the request goes on all the same */
    struct held_request *held = user;
    json_auto_t *hosts = json_pack("[o*]", cookie_loading_host(held->event.params));
    cookie_loading_serve(held->jar, hosts, let_go, held);
}

/* The first reading hands a new token round, and the second waits until it has arrived. */
static void read_again(void *user, const struct error *failure) {
    (void)failure;
    jar_read(((struct held_request *)user)->jar, serve_request, user);
}

bool cookie_loading_holds(struct jar *jar, const struct cdp_message *event,
                          void (*resume)(struct session *, const struct cdp_message *)) {
    if (jar->resuming || event->session[0] || !text_equals(event->method, "Fetch.requestPaused"))
        return false;
    json_auto_t *hosts = NULL;
    struct jar_context *context;
    LIST_FOREACH (context, &jar->contexts, link) {
        if (!hosts && json_object_size(context->mirror.waiting))
            hosts = json_pack("[o*]", cookie_loading_host(event->params));
        if (lacks_any(context, hosts))
            break;
    }
    bool shares = series_is_shared(jar) &&
                  cdp_string_equals(cdp_find(event->params, "resourceType"), "Document");
    if ((!context && !shares) || jar->held_bytes + event->params.len > HELD_LIMIT)
        return false;
    struct held_request *held = memory_new(sizeof *held + event->params.len);
    *held = (struct held_request){jar, *event, resume};
    held->event.params.data = memcpy(held->params, event->params.data, event->params.len);
    jar->held_bytes += event->params.len;
    if (shares)
        jar_read(jar, read_again, held);
    else
        serve_request(held, NULL);
    return true;
}
