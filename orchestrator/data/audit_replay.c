#include "orchestrator/data/audit_replay.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/holds.h"
#include "recorder/evidence/audit_check.h"

struct reading {
    struct audit_replay *history;
    struct trust trust;
    int64_t first_unsigned;
};

static void note_identity(struct audit_replay *history, const char *type, json_t *entry) {
    const char *identity = json_text_or(entry, "identity", ""),
               *name = json_text_or(entry, "name", "");
    if (text_equals(type, "policy.apply")) {
        json_object_set(history->policies, identity, entry);
    } else if (text_equals(type, "policy.delete")) {
        json_object_del(history->policies, identity);
        json_object_del(history->secrets, identity);
        json_object_del(history->pauses, identity);
    } else if (text_equals(type, "identity.pause")) {
        json_object_set(history->pauses, identity, entry);
    } else if (text_equals(type, "identity.resume")) {
        json_object_del(history->pauses, identity);
    } else if (text_equals(type, "secret.set")) {
        json_auto_t *added = json_pack("{s{sO}}", identity, name, entry);
        json_object_update_recursive(history->secrets, added);
    } else if (text_equals(type, "secret.delete")) {
        json_object_del(json_object_get(history->secrets, identity), name);
    }
}

/* An "unhold" that names no hold dates from when there was only one, and freed the session. */
static void note_hold(struct audit_replay *history, const char *id, const json_t *entry) {
    json_auto_t *holds = holds_read(json_object_get(history->holds, id));
    json_auto_t *hold = holds_make(entry);
    if (text_equals(json_text_at(entry, "type"), "hold"))
        holds_add(holds, hold);
    else if (json_text_at(entry, "hold"))
        holds_remove(holds, json_text_at(entry, "hold"));
    else
        json_array_clear(holds);
    if (json_array_size(holds))
        json_object_set(history->holds, id, holds);
    else
        json_object_del(history->holds, id);
}

static void note_stamp(struct audit_replay *history, const char *id, const json_t *entry) {
    json_object_set_new(history->stamps, id,
                        json_pack("{sO* sO* sO*}", "sha256", json_at(entry, "sha256"), "token",
                                  json_at(entry, "token"), "minisig", json_at(entry, "minisig")));
}

/* After a crash, a session may have been sealed again. */
static void note_seal(struct audit_replay *history, const char *id, json_t *entry) {
    json_object_set(history->seals, id, entry);
    json_object_del(history->stamps, id);
    if (json_at(entry, "timestampFailure"))
        note_stamp(history, id, entry);
}

static void note_line(void *user, struct span line) {
    struct reading *reading = user;
    struct audit_replay *history = reading->history;
    json_auto_t *entry = json_loadb(line.data, line.len, 0, NULL);
    const char *type = json_text_at(entry, "type"), *id = json_text_or(entry, "session", "");
    if (!entry || !action_line_is_signed(line, reading->trust.keys, reading->trust.count))
        reading->first_unsigned = reading->first_unsigned ?: history->chain.seq;
    else if (text_equals(type, "seal"))
        note_seal(history, id, entry);
    else if (text_equals(type, "timestamp"))
        note_stamp(history, id, entry);
    else if (text_equals(type, "erase"))
        json_object_set(history->erasures, id, entry);
    else if (text_equals(type, "review"))
        json_object_set(history->reviews, id, entry);
    else if (text_equals(type, "hold") || text_equals(type, "unhold"))
        note_hold(history, id, entry);
    else if (text_equals(type, "key.create"))
        json_object_set(history->keys, json_text_or(entry, "name", ""), entry);
    else
        note_identity(history, type, entry);
}

bool audit_replay_read(struct audit_replay *history, const char *path, struct error *err) {
    *history = (struct audit_replay){.seals = json_object(),
                                     .holds = json_object(),
                                     .stamps = json_object(),
                                     .erasures = json_object(),
                                     .reviews = json_object(),
                                     .policies = json_object(),
                                     .pauses = json_object(),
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

void audit_replay_clear(struct audit_replay *history) {
    json_decref(history->seals);
    json_decref(history->holds);
    json_decref(history->stamps);
    json_decref(history->erasures);
    json_decref(history->reviews);
    json_decref(history->policies);
    json_decref(history->pauses);
    json_decref(history->secrets);
    json_decref(history->keys);
    action_chain_clear(&history->chain);
}
