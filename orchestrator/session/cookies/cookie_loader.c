#include "orchestrator/session/cookies/cookie_loader.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"

/* If a host's cookies do not all stay in the browser, the later rounds make room for them. */
#define ROUNDS 3
#define HELD_LIMIT (256 * MIB) /* of requests that wait; past it they go as they are */

/* A call of cookie_loader_serve. One runs at a time, because a second one for the same host could
 * write over what the site has set since the first let its request go. */
struct serving {
    STAILQ_ENTRY(serving) link;
    struct cookie_loader *loader;
    json_t *hosts;
    bool has_begun;
    int awaited; /* contexts that are still being loaded */
    void (*on_done)(void *user);
    void *user;
};

struct cookie_loader {
    struct session *session;
    struct jar *jar;
    struct jar_reader *reader;
    const struct remember_me *tokens;
    STAILQ_HEAD(, serving) servings;
    size_t held_bytes;
    json_t *rejected;
};

/* The work on one context: rounds of picking cookies, setting them and reading them back. */
struct loading {
    struct cookie_loader *loader;
    char context[CDP_ID_SIZE];
    json_t *hosts;  /* NULL for a new context */
    json_t *picked; /* in this round */
    size_t next_host, next_cookie;
    int rounds;
    void (*on_done)(void *user);
    void *user;
};

static void begin_round(void *user, const struct error *failure);
static void on_cookies_set(void *user, const struct cdp_message *reply);

static void read_back(struct loading *loading) {
    jar_reader_read(loading->loader->reader, loading->context, begin_round, loading);
}

/* Takes `cookies`. */
static void set_cookies(struct loading *loading, json_t *cookies) {
    json_t *params = jar_context_params(loading->context);
    json_put(params, "cookies", cookies);
    if (!cdp_call(loading->loader->session->pipe, NULL, "Storage.setCookies", params,
                  on_cookies_set, loading))
        read_back(loading);
}

/* One bad cookie fails a whole list, so after such a failure they are set one at a time. */
static void on_cookies_set(void *user, const struct cdp_message *reply) {
    struct loading *loading = user;
    struct cookie_loader *loader = loading->loader;
    size_t next = loading->next_cookie++;
    bool was_whole_list = next == 0, has_failed = reply->error.data != NULL;
    if (!was_whole_list && has_failed && loader->session->state == SESSION_STARTING)
        json_array_append(loader->rejected,
                          json_at(json_array_get(loading->picked, next - 1), "name"));
    if ((was_whole_list && !has_failed) || next == json_array_size(loading->picked))
        read_back(loading);
    else
        set_cookies(loading, json_pack("[O]", json_array_get(loading->picked, next)));
}

/* False if nothing is left to load. */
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

/* Each round follows a reading, so that no waiting cookie is written over a newer one. */
static void begin_round(void *user, const struct error *failure) {
    (void)failure; /* the rounds run out */
    struct loading *loading = user;
    struct jar_context *context = jar_find_context(loading->loader->jar, loading->context);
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

static struct loading *loading_new(struct cookie_loader *loader, const char *context,
                                   void (*on_done)(void *user), void *user) {
    struct loading *loading = memory_new(sizeof *loading);
    *loading = (struct loading){.loader = loader, .on_done = on_done, .user = user};
    TEXT_SET(loading->context, context);
    return loading;
}

static void add_context(void *user, const struct error *failure) {
    (void)failure; /* the last reading stands */
    struct loading *loading = user;
    jar_add_context(loading->loader->jar, loading->context);
    begin_round(loading, NULL);
}

void cookie_loader_fill(struct cookie_loader *loader, const char *context,
                        void (*on_done)(void *user), void *user) {
    jar_reader_read(loader->reader, NULL, add_context, loading_new(loader, context, on_done, user));
}

static bool lacks_any(struct jar_context *context, const json_t *hosts) {
    size_t index;
    json_t *host;
    json_array_foreach (hosts, index, host)
        if (cookie_mirror_lacks(&context->mirror, json_string_value(host)))
            return true;
    return false;
}

static void serve_queue(struct cookie_loader *loader);

static void on_context_served(void *user) {
    struct serving *serving = user;
    serving->awaited--;
    if (serving->has_begun && !serving->awaited)
        serve_queue(serving->loader);
}

static void begin_serving(struct serving *serving) {
    struct cookie_loader *loader = serving->loader;
    struct jar_context *context;
    LIST_FOREACH (context, &loader->jar->contexts, link) {
        if (!lacks_any(context, serving->hosts))
            continue;
        struct loading *loading = loading_new(loader, context->id, on_context_served, serving);
        loading->hosts = json_incref(serving->hosts);
        serving->awaited++;
        read_back(loading);
    }
    serving->has_begun = true;
}

static void serve_queue(struct cookie_loader *loader) {
    for (struct serving *serving; (serving = STAILQ_FIRST(&loader->servings)); free(serving)) {
        if (!serving->has_begun)
            begin_serving(serving);
        if (serving->awaited)
            return;
        serving->on_done(serving->user);
        STAILQ_REMOVE_HEAD(&loader->servings, link);
        json_decref(serving->hosts);
    }
}

void cookie_loader_serve(struct cookie_loader *loader, const json_t *hosts,
                         void (*on_done)(void *user), void *user) {
    struct serving *serving = memory_new(sizeof *serving);
    *serving = (struct serving){
        .loader = loader, .hosts = json_copy((json_t *)hosts), .on_done = on_done, .user = user};
    STAILQ_INSERT_TAIL(&loader->servings, serving, link);
    if (STAILQ_FIRST(&loader->servings) == serving)
        serve_queue(loader);
}

json_t *cookie_loader_rejected(const struct cookie_loader *loader) {
    return loader->rejected;
}

json_t *cookie_host_of(struct span url) {
    struct host host;
    struct error err;
    if (!host_parse(url_split(url).host, &host, &err))
        return NULL;
    return json_string(host_format(&host, 0).text);
}

struct held_request {
    struct cookie_loader *loader;
    struct paused_request *paused;
};

static json_t *hosts_of(const struct paused_request *paused) {
    return json_pack("[o*]", cookie_host_of(span_of(paused->url)));
}

static void on_request_served(void *user) {
    AUTO_FREE struct held_request *held = user;
    held->loader->held_bytes -= held->paused->size;
    paused_request_pass(held->paused);
}

static void serve_request(void *user, const struct error *failure) {
    (void)failure; /* the request goes on all the same */
    struct held_request *held = user;
    json_auto_t *hosts = hosts_of(held->paused);
    cookie_loader_serve(held->loader, hosts, on_request_served, held);
}

/* The first reading has sent a new remember-me token to the other contexts, and this second one
 * waits until it has arrived. */
static void read_again(void *user, const struct error *failure) {
    (void)failure;
    struct held_request *held = user;
    jar_reader_read(held->loader->reader, NULL, serve_request, held);
}

static bool lacks_cookies(const struct cookie_loader *loader, const struct paused_request *paused) {
    json_auto_t *hosts = NULL;
    struct jar_context *context;
    LIST_FOREACH (context, &loader->jar->contexts, link) {
        if (!hosts && json_object_size(context->mirror.waiting))
            hosts = hosts_of(paused);
        if (lacks_any(context, hosts))
            return true;
    }
    return false;
}

static void on_request(void *user, struct paused_request *paused) {
    struct cookie_loader *loader = user;
    bool may_lack_token = paused->is_navigation && remember_me_is_shared(loader->tokens);
    bool has_to_wait = may_lack_token || lacks_cookies(loader, paused);
    if (!has_to_wait || loader->held_bytes + paused->size > HELD_LIMIT) {
        paused_request_pass(paused);
        return;
    }
    struct held_request *held = memory_new(sizeof *held);
    *held = (struct held_request){loader, paused};
    loader->held_bytes += paused->size;
    if (may_lack_token)
        jar_reader_read(loader->reader, NULL, read_again, held);
    else
        serve_request(held, NULL);
}

struct cookie_loader *cookie_loader_new(struct session *session, struct jar *jar,
                                        struct jar_reader *reader,
                                        const struct remember_me *tokens) {
    struct cookie_loader *loader = memory_new(sizeof *loader);
    *loader = (struct cookie_loader){session, jar, reader, tokens, .rejected = json_array()};
    STAILQ_INIT(&loader->servings);
    return loader;
}

static void destroy(void *user) {
    struct cookie_loader *loader = user;
    json_decref(loader->rejected);
    free(loader);
}

const struct part cookie_loader_part = {.free = destroy};
const struct request_handler cookie_loader_requests = {.on_request = on_request};
