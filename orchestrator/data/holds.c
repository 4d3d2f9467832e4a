#include "orchestrator/data/holds.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"

#define ID_DIGITS 12
#define NAMED_IN_AN_ERROR 4

json_t *holds_make(const json_t *act) {
    AUTO_FREE char *both =
        memory_format("%s\n%s", json_text_or(act, "key", ""), json_text_or(act, "reason", ""));
    return json_pack("{ss# ss* ss* ss*}", "id", crypto_digest(span_of(both)).hex, ID_DIGITS, "key",
                     json_text_at(act, "key"), "reason", json_text_at(act, "reason"), "time",
                     json_text_at(act, "time"));
}

json_t *holds_read(const json_t *stored) {
    if (json_is_object(stored))
        return json_pack("[o]", holds_make(stored));
    return json_is_array(stored) ? json_deep_copy(stored) : json_array();
}

static size_t place_of(const json_t *holds, const char *id) {
    size_t at = 0;
    while (at < json_array_size(holds) &&
           !text_equals(json_text_at(json_array_get(holds, at), "id"), id))
        at++;
    return at;
}

json_t *holds_find(const json_t *holds, const char *id) {
    return json_array_get(holds, place_of(holds, id));
}

void holds_add(json_t *holds, json_t *hold) {
    if (!holds_find(holds, json_text_at(hold, "id")))
        json_array_append(holds, hold);
}

void holds_remove(json_t *holds, const char *id) {
    json_array_remove(holds, place_of(holds, id));
}

bool holds_have_room(const json_t *holds, const json_t *hold, struct error *err) {
    return json_array_size(holds) < HOLDS_MAX || holds_find(holds, json_text_at(hold, "id")) ||
           error_set(err, ERR_CONFLICT, "a session can have %d holds at once; lift one first",
                     HOLDS_MAX);
}

/* Without their reasons, which may be long. */
static bool name_them(const json_t *holds, struct error *err) {
    size_t count = json_array_size(holds);
    for (size_t i = 0; i < count && i < NAMED_IN_AN_ERROR; i++) {
        const json_t *hold = json_array_get(holds, i);
        error_set(err, err->kind, "%s%s %s by %s", err->message,
                  i ? "," : ". Its holds:", json_text_or(hold, "id", ""),
                  json_text_or(hold, "key", ""));
    }
    if (count > NAMED_IN_AN_ERROR)
        error_set(err, err->kind, "%s and %zu more", err->message, count - NAMED_IN_AN_ERROR);
    return false;
}

json_t *holds_choose(const json_t *holds, const char *id, const char *key, struct error *err) {
    json_t *chosen = NULL, *hold;
    size_t index, count = 0;
    json_array_foreach (holds, index, hold)
        if (text_equals(json_text_at(hold, id ? "id" : "key"), id ?: key)) {
            chosen = hold;
            count++;
        }
    if (count == 1)
        return chosen;
    if (id)
        error_set(err, ERR_CONFLICT, "the session has no hold \"%s\", or no longer", id);
    else
        error_set(err, ERR_CONFLICT,
                  "the key %s has %zu holds on this session, so name the hold to lift", key, count);
    name_them(holds, err);
    return NULL;
}

bool holds_refuse_erasure(const json_t *holds, struct error *err) {
    error_set(err, ERR_CONFLICT,
              "the session is under a legal hold, which stops any deletion until every one has "
              "been lifted");
    return name_them(holds, err);
}

void holds_present(json_t *shown, const json_t *stored) {
    json_t *holds = holds_read(stored);
    json_put(shown, "holds", holds);
    json_object_set(shown, "hold",
                    json_array_get(holds, json_array_size(holds) - 1) ?: json_null());
}
