#include "orchestrator/server/history.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/audit_check.h"

struct reading {
    struct history *history;
    struct trust trust;
    int64_t first_unsigned;
};

static void note_identity(struct history *history, const char *type, json_t *entry) {
    const char *identity = json_text_or(entry, "identity", ""),
               *name = json_text_or(entry, "name", "");
    if (text_equals(type, "policy.apply")) {
        json_object_set(history->policies, identity, entry);
    } else if (text_equals(type, "policy.delete")) {
        json_object_del(history->policies, identity);
        json_object_del(history->secrets, identity);
    } else if (text_equals(type, "secret.set")) {
        json_auto_t *added = json_pack("{s{sO}}", identity, name, entry);
        json_object_update_recursive(history->secrets, added);
    } else if (text_equals(type, "secret.delete")) {
        json_object_del(json_object_get(history->secrets, identity), name);
    }
}

static void note_line(void *user, struct span line) {
    struct reading *reading = user;
    struct history *history = reading->history;
    json_auto_t *entry = json_loadb(line.data, line.len, 0, NULL);
    const char *type = json_text_at(entry, "type"), *id = json_text_or(entry, "session", "");
    if (!entry || !action_line_is_signed(line, reading->trust.keys, reading->trust.count))
        reading->first_unsigned = reading->first_unsigned ?: history->chain.seq;
    else if (text_equals(type, "seal"))
        json_object_set(history->seals, id, entry);
    else if (text_equals(type, "erase"))
        json_object_set(history->erasures, id, entry);
    else if (text_equals(type, "hold"))
        json_object_set(history->holds, id, entry);
    else if (text_equals(type, "unhold"))
        json_object_del(history->holds, id);
    else if (text_equals(type, "key.create"))
        json_object_set(history->keys, json_text_or(entry, "name", ""), entry);
    else
        note_identity(history, type, entry);
}

bool history_read(struct history *history, const char *path, struct error *err) {
    *history = (struct history){.seals = json_object(),
                                .holds = json_object(),
                                .erasures = json_object(),
                                .policies = json_object(),
                                .secrets = json_object(),
                                .keys = json_object()};
    AUTO_FREE struct reading *reading = memory_new(sizeof *reading);
    reading->history = history;
    action_chain_init(&history->chain);
    history->chain.on_line = note_line;
    history->chain.user = reading;
    AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int log = file_open(folder, AUDIT_LOG, O_RDONLY, err);
    bool ok = log >= 0 && trust_add_data_folder(&reading->trust, path, err) &&
              action_chain_read(&history->chain, log, err);
    if (ok && !history->chain.seq)
        ok = error_set(err, ERR_CONFLICT, "it is empty");
    if (ok && reading->first_unsigned)
        ok = error_set(err, ERR_CONFLICT, "entry %lld is not signed by this server",
                       (long long)reading->first_unsigned);
    return ok ||
           error_prefix(err, AUDIT_LOG
                        " must be whole to know the holds and policies; restore it from a backup");
}

void history_clear(struct history *history) {
    json_decref(history->seals);
    json_decref(history->holds);
    json_decref(history->erasures);
    json_decref(history->policies);
    json_decref(history->secrets);
    json_decref(history->keys);
    action_chain_clear(&history->chain);
}
