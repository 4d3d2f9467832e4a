#include "orchestrator/session/cookies/cookie_causes.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie_scope.h"

#define EXPECTED_LIMIT 50000 /* past it, the oldest name's are forgotten */
#define NAMESAKES_LIMIT 200  /* more than Chromium holds of a site; past it, the oldest goes */

static const struct {
    const char *name, *actor;
} words[] = {
    [CAUSE_PAGE] = {"page", "page"},           [CAUSE_COMMAND] = {"command", "agent"},
    [CAUSE_RESPONSE] = {"response", "agent"},  [CAUSE_EXPIRY] = {"expiry", "system"},
    [CAUSE_EVICTION] = {"eviction", "system"}, [CAUSE_LOADING] = {"loading", "system"},
};

const char *cookie_cause_name(enum cookie_cause cause) {
    return words[cause].name;
}

const char *cookie_cause_actor(enum cookie_cause cause) {
    return words[cause].actor;
}

void cookie_causes_init(struct cookie_causes *causes) {
    *causes = (struct cookie_causes){json_object(), 0};
}

void cookie_causes_clear(struct cookie_causes *causes) {
    json_decref(causes->expected);
}

static char *key_of(const json_t *scope, const char *site) {
    return memory_format("%s;%s", json_text_or(scope, "name", ""), site);
}

void cookie_causes_expect(struct cookie_causes *causes, const struct cookie_writer *writer,
                          const char *context, json_t *scope, int64_t now_ms) {
    AUTO_FREE char *key = key_of(scope, cookie_site(scope));
    if (causes->count >= EXPECTED_LIMIT) {
        void *oldest = json_object_iter(causes->expected);
        causes->count -= json_array_size(json_object_iter_value(oldest));
        json_object_del(causes->expected, json_object_iter_key(oldest));
    }
    if (!json_object_get(causes->expected, key))
        json_object_set_new(causes->expected, key, json_array());
    json_t *list = json_object_get(causes->expected, key);
    if (json_array_size(list) >= NAMESAKES_LIMIT)
        causes->count -= json_array_remove(list, 0) == 0;
    causes->count +=
        json_array_append_new(list, json_pack("{sO ss* si ss sI}", "scope", scope, "context",
                                              context, "cause", writer->cause, "key", writer->key,
                                              "ms", (json_int_t)now_ms)) == 0;
}

static enum cookie_cause cause_of(const json_t *write) {
    return (enum cookie_cause)json_int_or(write, "cause", CAUSE_PAGE);
}

/* A client's write deletes the cookie if its date has passed, whatever its value. */
static bool explains(const json_t *write, const char *context, const json_t *cookie,
                     bool is_removed) {
    if (!text_equals(json_text_or(write, "context", context), context) ||
        !cookie_scopes_overlap(json_at(write, "scope"), cookie))
        return false;
    if (is_removed)
        return cause_of(write) != CAUSE_LOADING;
    return json_equal(json_at(write, "scope.value"), json_at(cookie, "value"));
}

struct cookie_writer cookie_causes_take(struct cookie_causes *causes, const char *context,
                                        const json_t *cookie, bool is_removed) {
    const char *const sites[] = {cookie_site(cookie), ""}; /* a scope may have no domain */
    struct cookie_writer writer = {CAUSE_PAGE, ""};
    for (size_t i = 0; causes->count && i < COUNT(sites); i++) {
        AUTO_FREE char *key = key_of(cookie, sites[i]);
        json_t *list = json_object_get(causes->expected, key);
        for (size_t at = json_array_size(list); at > 0; at--) {
            const json_t *write = json_array_get(list, at - 1);
            if (!explains(write, context, cookie, is_removed))
                continue;
            writer.cause = cause_of(write);
            TEXT_SET(writer.key, json_text_at(write, "key"));
            if (writer.cause != CAUSE_COMMAND)
                causes->count -= json_array_remove(list, at - 1) == 0;
            return writer;
        }
    }
    return writer;
}

static void drop(struct cookie_causes *causes, bool of_commands, int64_t before_ms) {
    const char *key;
    json_t *list;
    void *next;
    json_object_foreach_safe (causes->expected, next, key, list) {
        for (size_t at = json_array_size(list); at > 0; at--) {
            const json_t *write = json_array_get(list, at - 1);
            if ((cause_of(write) == CAUSE_COMMAND) == of_commands &&
                json_int_or(write, "ms", 0) < before_ms)
                causes->count -= json_array_remove(list, at - 1) == 0;
        }
        if (!json_array_size(list))
            json_object_del(causes->expected, key);
    }
}

void cookie_causes_end_command(struct cookie_causes *causes) {
    drop(causes, true, INT64_MAX);
}

void cookie_causes_forget(struct cookie_causes *causes, int64_t before_ms) {
    drop(causes, false, before_ms);
}
