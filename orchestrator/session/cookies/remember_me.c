#include "orchestrator/session/cookies/remember_me.h"

#include "base/memory.h"
#include "identity/cookies/cookie.h"
#include "orchestrator/session/core/bounded_map.h"

#define MAX_SPENT 10000

struct remember_me {
    struct session *session;
    struct jar *jar;
    json_t *spent; /* as keys, the hashes of the tokens that have a successor */
    bool has_token;
};

static struct digest hash_of(const json_t *cookie) {
    return crypto_digest(json_span(json_object_get(cookie, "value")));
}

static bool is_spent(const struct remember_me *tokens, const json_t *cookie) {
    return cookie && json_object_get(tokens->spent, hash_of(cookie).hex);
}

static void replace_spent(struct remember_me *tokens, const char *identity, json_t *latest) {
    struct jar_context *context;
    LIST_FOREACH (context, &tokens->jar->contexts, link) {
        if (is_spent(tokens, json_object_get(context->mirror.waiting, identity))) {
            cookie_mirror_add_waiting(&context->mirror, identity, latest);
        } else if (is_spent(tokens, json_object_get(context->mirror.held, identity))) {
            json_t *params = jar_context_params(context->id);
            json_put(params, "cookies", json_pack("[O]", latest));
            jar_expect(tokens->jar, &(struct cookie_writer){CAUSE_LOADING, ""}, context, latest);
            cdp_call(tokens->session->pipe, NULL, "Storage.setCookies", params, NULL, NULL);
        }
    }
}

void remember_me_note_restored(struct remember_me *tokens) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (tokens->jar->cookies, identity, cookie)
        tokens->has_token |= cookie_series_length(cookie) > 0;
}

bool remember_me_follow(struct remember_me *tokens, const char *identity, json_t *cookie) {
    json_t *present = json_object_get(tokens->jar->cookies, identity);
    tokens->has_token |= cookie_series_length(cookie) > 0;
    if (!cookie_continues_series(present, cookie) ||
        json_equal(json_object_get(present, "value"), json_object_get(cookie, "value")))
        return true;
    if (is_spent(tokens, cookie)) {
        replace_spent(tokens, identity, present);
        return false;
    }
    bounded_map_put(tokens->spent, hash_of(present).hex, json_true(), MAX_SPENT);
    replace_spent(tokens, identity, cookie);
    return true;
}

bool remember_me_is_shared(const struct remember_me *tokens) {
    return tokens->has_token && jar_has_several_contexts(tokens->jar);
}

struct remember_me *remember_me_new(struct session *session, struct jar *jar) {
    struct remember_me *tokens = memory_new(sizeof *tokens);
    *tokens = (struct remember_me){session, jar, .spent = json_object()};
    return tokens;
}

static void destroy(void *user) {
    struct remember_me *tokens = user;
    json_decref(tokens->spent);
    free(tokens);
}

const struct part remember_me_part = {.free = destroy};
