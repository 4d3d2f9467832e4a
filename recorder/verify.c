#include "recorder/verify.h"

#include "base/memory.h"
#include "base/text.h"
#include "recorder/bag.h"
#include "recorder/inventory.h"

struct check {
    const struct minisign_public *trusted;
    size_t trusted_count, problem_count;
    json_t *files, *sessions, *problems;
};

static void complain(struct check *check, const char *path, const char *problem) {
    if (check->problem_count++ < VERIFY_MAX_PROBLEMS)
        json_array_append_new(check->problems, json_pack("{so so}", "file", json_clean(path),
                                                         "problem", json_clean(problem)));
}

static char *path_in(const char *bag, const char *name) {
    return memory_format("%s%s%s", bag, *bag ? "/" : "", name);
}

/* Marks a file as accounted for. NULL, after a complaint, if it is missing or unreadable. */
static json_t *claim(struct check *check, const char *bag, const char *name) {
    AUTO_FREE char *path = path_in(bag, name);
    json_t *file = json_object_get(check->files, path);
    if (!file) {
        file = json_pack("{ss}", "fault", "is missing");
        json_object_set_new(check->files, path, file);
    }
    const char *fault = json_text_at(file, "fault");
    if (fault && !json_object_get(file, "claimed"))
        complain(check, path, fault);
    json_object_set_new(file, "claimed", json_true());
    return fault ? NULL : file;
}

static struct span text_of(const json_t *file) {
    return json_span(json_object_get(file, "text"));
}

static const struct minisign_public *check_signature(struct check *check, const char *bag,
                                                     const char *name) {
    AUTO_FREE char *signature_name = memory_format("%s.minisig", name);
    const json_t *content = claim(check, bag, name), *signature = claim(check, bag, signature_name);
    if (!content || !signature)
        return NULL;
    struct error err;
    const struct minisign_public *signer = minisign_verify(
        text_of(signature), text_of(content), check->trusted, check->trusted_count, &err);
    if (!signer) {
        AUTO_FREE char *path = path_in(bag, signature_name);
        complain(check, path, err.message);
    }
    return signer;
}

static void check_hash(struct check *check, const char *bag, const char *name, struct span hash) {
    const json_t *file = claim(check, bag, name);
    AUTO_FREE char *path = path_in(bag, name);
    if (file && !span_equals(hash, json_text_or(file, "sha256", "")))
        complain(check, path, "was changed: its SHA-256 differs from the sealed one");
}

/* Returns the number of files that the manifest lists. */
static size_t check_manifest(struct check *check, const char *bag, const char *name) {
    size_t count = 0;
    for (struct span rest = text_of(claim(check, bag, name)); rest.len; count++) {
        struct span line = span_cut(&rest, '\n'), hash = span_cut(&line, ' ');
        char listed[256];
        if (span_copy(span_trim(line), listed, sizeof listed) && listed[0])
            check_hash(check, bag, listed, hash);
    }
    return count;
}

static void check_log(struct check *check, const char *bag, const json_t *session) {
    const json_t *chain = json_object_get(claim(check, bag, BAG_ACTIONS), "chain");
    AUTO_FREE char *path = path_in(bag, BAG_ACTIONS);
    if (!chain)
        return;
    int64_t entries = json_int_or(chain, "entries", 0);
    int64_t sealed = json_int_or(session, "log.entries", entries);
    AUTO_FREE char *miscount = memory_format("has %lld entries, but %lld were sealed",
                                             (long long)entries, (long long)sealed);
    if (json_text_at(chain, "fault"))
        complain(check, path, json_text_at(chain, "fault"));
    else if (entries != sealed)
        complain(check, path, miscount);
    else if (session &&
             !text_equals(json_text_at(chain, "head"), json_text_at(session, "log.head")))
        complain(check, path, "its last entry is not the one that was sealed");
    else if (!json_bool_or(chain, "ended", false))
        complain(check, path, "does not end with a session.end entry");
}

static void check_bag(struct check *check, const char *bag) {
    const struct minisign_public *signer = check_signature(check, bag, BAG_TAG_MANIFEST);
    check_manifest(check, bag, BAG_TAG_MANIFEST);
    claim(check, bag, BAG_DECLARATION);
    claim(check, bag, BAG_INFO);
    size_t files = check_manifest(check, bag, BAG_MANIFEST);
    struct span text = text_of(claim(check, bag, BAG_SESSION));
    json_auto_t *session = text.data ? json_loadb(text.data, text.len, 0, NULL) : NULL;
    AUTO_FREE char *path = path_in(bag, BAG_SESSION);
    if (text.data && !session)
        complain(check, path, "is not valid JSON");
    else if (session && json_int_or(session, "formatVersion", INT64_MAX) > BAG_FORMAT_VERSION)
        complain(check, path, "has a newer format than this program knows; upgrade Vitrine");
    else if (session && !text_equals(json_text_at(session, "id"), bag))
        complain(check, path, "names another session than its folder does: the folder was renamed");
    check_log(check, bag, session);
    AUTO_FREE char *stamp = path_in(bag, BAG_TIMESTAMP);
    struct minisign_id key = signer ? minisign_id(signer) : (struct minisign_id){""};
    json_array_append_new(
        check->sessions,
        json_pack("{ss sb sO? sO? sO? sO? sO? sI ss?}", "id", bag, "timestamped",
                  json_object_get(check->files, stamp) != NULL, "identity",
                  json_at(session, "identity"), "status", json_at(session, "status"), "startedAt",
                  json_at(session, "startedAt"), "endedAt", json_at(session, "endedAt"), "entries",
                  json_at(session, "log.entries"), "files", (json_int_t)files, "signer",
                  signer ? key.text : NULL));
}

/* The index makes a set one thing: no session can be taken out of it, or slipped in. */
static void check_index(struct check *check, json_t *bags) {
    if (!check_signature(check, "", BAG_INDEX))
        return;
    struct span text = text_of(claim(check, "", BAG_INDEX));
    json_auto_t *index = json_loadb(text.data, text.len, 0, NULL);
    json_auto_t *unlisted = json_copy(bags);
    size_t at;
    const char *id;
    json_t *entry;
    json_array_foreach (json_object_get(index, "sessions"), at, entry) {
        id = json_text_or(entry, "id", "");
        json_object_del(unlisted, id);
        if (json_object_get(bags, id))
            check_hash(check, id, BAG_TAG_MANIFEST, json_span(json_object_get(entry, "sha256")));
        else
            complain(check, id, "is missing: " BAG_INDEX " lists this session");
    }
    json_object_foreach (unlisted, id, entry)
        complain(check, id, "was added: " BAG_INDEX " does not list this session");
}

static json_t *find_bags(const json_t *files) {
    static const char *const marks[] = {BAG_DECLARATION, BAG_TAG_MANIFEST, BAG_MANIFEST, NULL};
    json_t *bags = json_object(), *file;
    const char *path;
    json_object_foreach ((json_t *)files, path, file) {
        struct span name = span_of(path), bag = span_cut(&name, '/');
        if (text_listed(name.data, marks))
            json_object_setn_new(bags, bag.data, bag.len, json_true());
    }
    return bags;
}

static const char *explain_stranger(const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (text_starts(path, "__MACOSX/") || text_equals(name, ".DS_Store") || text_starts(name, "._"))
        return "was added, as macOS does when it shows or zips a folder; check the original "
               "export, "
               "or remove such files: zip -d BUNDLE '__MACOSX/*' '*.DS_Store'";
    if (span_equals_nocase(span_of(name), "Thumbs.db") ||
        span_equals_nocase(span_of(name), "desktop.ini"))
        return "was added, as Windows does when it shows a folder; check the original export, or "
               "remove this file";
    return "was added: the seal does not list it";
}

json_t *verify_bundle(const char *path, const struct minisign_public *trusted, size_t count,
                      struct error *err) {
    json_auto_t *files = inventory_read(path, err);
    if (!files)
        return NULL;
    json_auto_t *bags = find_bags(files);
    if (!json_object_size(bags)) {
        error_set(err, ERR_INVALID,
                  "it holds no session: each should be a folder at the top with " BAG_DECLARATION
                  " in it. If it was zipped again, zip the session's folder itself");
        return NULL;
    }
    struct check check = {trusted, count, 0, files, json_array(), json_array()};
    const char *name;
    json_t *value;
    json_object_foreach (bags, name, value)
        check_bag(&check, name);
    if (json_object_size(bags) > 1 || json_object_get(files, BAG_INDEX) ||
        json_object_get(files, BAG_INDEX_SIGNATURE))
        check_index(&check, bags);
    json_object_foreach (files, name, value)
        if (!json_object_get(value, "claimed"))
            complain(&check, name, json_text_or(value, "fault", explain_stranger(name)));
    return json_pack("{sb so so}", "ok", check.problem_count == 0, "sessions", check.sessions,
                     "problems", check.problems);
}
