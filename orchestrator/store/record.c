#include "orchestrator/store/record.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"

#define RANK_ID_BITS 20

bool record_not_found(const char *id, struct error *err) {
    return error_set(err, ERR_NOT_FOUND,
                     "there is no session \"%.80s\"; check its id, and that your role may see it",
                     id);
}

bool record_check_not_erased(const json_t *record, struct error *err) {
    return !json_at(record, "erased.time") ||
           error_set(err, ERR_NOT_FOUND,
                     "the session %s was erased at %s; the audit log has the record",
                     json_text_at(record, "id"), json_text_at(record, "erased.time"));
}

bool record_check_not_lost(const json_t *record, struct error *err) {
    return !text_equals(json_text_at(record, "endReason"), "nodeLost") ||
           error_set(err, ERR_CONFLICT, "the session %s is lost: %s", json_text_at(record, "id"),
                     json_text_or(record, "endMessage", ""));
}

bool record_check_sealed(const json_t *record, struct error *err) {
    const char *id = json_text_at(record, "id");
    if (!record_check_not_erased(record, err) || !record_check_not_lost(record, err))
        return false;
    if (json_bool_or(record, "sealed", false))
        return true;
    if (text_equals(json_text_at(record, "endReason"), "sealFailed"))
        return error_set(
            err, ERR_CONFLICT,
            "the session %s could not be sealed (%s); mend that and restart the server", id,
            json_text_or(record, "endMessage", ""));
    return error_set(err, ERR_CONFLICT, "the session %s is not sealed yet; end it first", id);
}

json_t *record_stub(const json_t *record) {
    static const char *const kept[] = {"id",     "identity",  "key",       "status", "endReason",
                                       "sealed", "createdAt", "startedAt", "endedAt"};
    json_t *stub = json_object();
    for (size_t i = 0; i < COUNT(kept); i++)
        json_object_set_new(stub, kept[i], json_deep_copy(json_object_get(record, kept[i])));
    return stub;
}

int64_t record_rank(const json_t *record) {
    struct digest hash = crypto_digest(span_of(json_text_or(record, "id", "")));
    hash.hex[RANK_ID_BITS / 4] = '\0';
    uint64_t ms = (uint64_t)clock_parse(json_text_or(record, "createdAt", ""));
    return (int64_t)((ms << RANK_ID_BITS | strtoul(hash.hex, NULL, 16)) << 1);
}
