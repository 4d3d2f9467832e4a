#include "recorder/evidence/verify.h"

#include "base/memory.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/inventory.h"

struct check {
    const struct minisign_public *trusted;
    size_t trusted_count, problem_count;
    json_t *files, *sessions, *problems;
    const struct verify_options *options;
    const char *top; /* the folder that the bags lie in */
};

static void add_problem(struct check *check, const char *path, const char *problem) {
    if (check->problem_count++ < VERIFY_MAX_PROBLEMS)
        json_array_append_new(check->problems, json_pack("{so so}", "file", json_clean(path),
                                                         "problem", json_clean(problem)));
}

static char *path_in(const char *bag, const char *name) {
    return memory_format("%s%s%s", bag, *bag ? "/" : "", name);
}

/* Marks a file as accounted for. NULL, after adding a problem, if it is missing or unreadable. */
static json_t *claim(struct check *check, const char *bag, const char *name) {
    AUTO_FREE char *path = path_in(bag, name);
    json_t *file = json_object_get(check->files, path);
    if (!file) {
        file = json_pack("{ss}", "fault", "is missing");
        json_object_set_new(check->files, path, file);
    }
    const char *fault = json_text_at(file, "fault");
    if (fault && !json_object_get(file, "claimed"))
        add_problem(check, path, fault);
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
        add_problem(check, path, err.message);
    }
    return signer;
}

static void check_hash(struct check *check, const char *bag, const char *name, struct span hash) {
    const json_t *file = claim(check, bag, name);
    AUTO_FREE char *path = path_in(bag, name);
    if (file && !span_equals(hash, json_text_or(file, "sha256", "")))
        add_problem(check, path, "was changed: its SHA-256 differs from the sealed one");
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
        add_problem(check, path, json_text_at(chain, "fault"));
    else if (entries != sealed)
        add_problem(check, path, miscount);
    else if (session &&
             !text_equals(json_text_at(chain, "head"), json_text_at(session, "log.head")))
        add_problem(check, path, "its last entry is not the one that was sealed");
    else if (!json_bool_or(chain, "ended", false))
        add_problem(check, path, "does not end with a session.end entry");
}

static void add_text(struct check *check, const char *name, struct span text) {
    AUTO_FREE char *path = path_in(check->top, name);
    json_object_set_new(check->files, path,
                        json_pack("{so}", "text", json_stringn_nocheck(text.data ?: "", text.len)));
}

/* Puts the late timestamp among the files, as an export would. */
static void add_late(struct check *check, const char *name) {
    AUTO_FREE char *signature_name = memory_format("%s.minisig", name);
    AUTO_BYTES struct bytes token = {.limit = TIMESTAMP_LATE_LIMIT};
    struct error found_later;
    crypto_unbase64(json_span(json_at(check->options->late, "token")), &token, &found_later);
    add_text(check, name, bytes_span(&token));
    add_text(check, signature_name, json_span(json_at(check->options->late, "minisig")));
}

/* Returns NULL if it has none that is good. */
static json_t *check_timestamp(struct check *check, const char *bag, const char *id) {
    AUTO_FREE char *late_name = memory_format("%s" TIMESTAMP_LATE, id);
    AUTO_FREE char *own = path_in(bag, BAG_TIMESTAMP), *beside = path_in(check->top, late_name);
    if (check->options->late)
        add_late(check, late_name);
    /* A timestamp inside the bag counts only if the tag manifest lists it. */
    bool late = !json_at(json_object_get(check->files, own), "claimed");
    const json_t *file = json_object_get(check->files, late ? beside : own);
    if (!file && check->options->authorities)
        add_problem(check, id,
                    "has no timestamp, which --tsa-ca asks for; if the server has got one since, a "
                    "new export holds it");
    if (!file || (late && !check_signature(check, check->top, late_name)))
        return NULL;
    struct span content = text_of(claim(check, bag, late ? BAG_TAG_MANIFEST : BAG_MANIFEST));
    if (!text_of(file).data || !content.data)
        return NULL;
    struct error err;
    json_t *stamp = timestamp_check(text_of(file), content, check->options->authorities, &err);
    if (stamp)
        json_put(stamp, "late", json_boolean(late));
    else
        add_problem(check, late ? beside : own, err.message);
    return stamp;
}

static void check_bag(struct check *check, const char *bag, const char *id) {
    const struct minisign_public *signer = check_signature(check, bag, BAG_TAG_MANIFEST);
    check_manifest(check, bag, BAG_TAG_MANIFEST);
    claim(check, bag, BAG_DECLARATION);
    claim(check, bag, BAG_INFO);
    size_t files = check_manifest(check, bag, BAG_MANIFEST);
    struct span text = text_of(claim(check, bag, BAG_SESSION));
    json_auto_t *session = text.data ? json_loadb(text.data, text.len, 0, NULL) : NULL;
    AUTO_FREE char *path = path_in(bag, BAG_SESSION);
    if (text.data && !session)
        add_problem(check, path, "is not valid JSON");
    else if (session && json_int_or(session, "formatVersion", INT64_MAX) > BAG_FORMAT_VERSION)
        add_problem(check, path, "has a newer format than this program knows; upgrade Vitrine");
    else if (session && !text_equals(json_text_at(session, "id"), id))
        add_problem(check, path,
                    "names another session than its folder does: the folder was renamed");
    check_log(check, bag, session);
    json_t *stamp = check_timestamp(check, bag, id);
    struct minisign_id key = signer ? minisign_id(signer) : (struct minisign_id){""};
    json_array_append_new(
        check->sessions,
        json_pack("{ss sb so? sO? sO? sO? sO? sO? sI ss?}", "id", id, "timestamped", stamp != NULL,
                  "timestamp", stamp, "identity", json_at(session, "identity"), "status",
                  json_at(session, "status"), "startedAt", json_at(session, "startedAt"), "endedAt",
                  json_at(session, "endedAt"), "entries", json_at(session, "log.entries"), "files",
                  (json_int_t)files, "signer", signer ? key.text : NULL));
}

/* The index makes a set one thing: no session can be taken out of it, or slipped in. */
static void check_index(struct check *check, json_t *bags) {
    if (!check_signature(check, check->top, BAG_INDEX))
        return;
    struct span text = text_of(claim(check, check->top, BAG_INDEX));
    json_auto_t *index = json_loadb(text.data, text.len, 0, NULL);
    json_auto_t *unlisted = json_copy(bags);
    size_t at;
    const char *id;
    json_t *entry;
    json_array_foreach (json_object_get(index, "sessions"), at, entry) {
        id = json_text_or(entry, "id", "");
        json_object_del(unlisted, id);
        if (json_object_get(bags, id))
            check_hash(check, json_string_value(json_object_get(bags, id)), BAG_TAG_MANIFEST,
                       json_span(json_object_get(entry, "sha256")));
        else
            add_problem(check, id, "is missing: " BAG_INDEX " lists this session");
    }
    if (json_at(index, "pageSha256"))
        check_hash(check, check->top, BAG_INDEX_PAGE, json_span(json_at(index, "pageSha256")));
    json_object_foreach (unlisted, id, entry)
        add_problem(check, id, "was added: " BAG_INDEX " does not list this session");
}

/* The folder of a file that marks a bag, and how far down it lies; -1 for other files. */
static int marked_folder(const char *path, struct span *folder) {
    static const char *const marks[] = {BAG_DECLARATION, BAG_TAG_MANIFEST, BAG_MANIFEST, NULL};
    const char *slash = strrchr(path, '/');
    int depth = 0;
    *folder = (struct span){path, slash ? (size_t)(slash - path) : 0};
    for (const char *at = path; *at; at++)
        depth += *at == '/';
    return text_listed(slash ? slash + 1 : path, marks) ? depth : -1;
}

/* The folder in which the highest bag lies. If the files of a bag are at the top themselves, it is
 * NULL, and there is no other bag. */
static char *find_top(json_t *files) {
    struct span highest = SPAN(""), folder;
    int least = INT32_MAX;
    const char *path;
    json_t *file;
    json_object_foreach (files, path, file) {
        int depth = marked_folder(path, &folder);
        if (depth >= 0 && depth < least) {
            least = depth;
            highest = folder;
        }
    }
    const char *slash = memrchr(highest.data, '/', highest.len);
    return least ? memory_format("%.*s", slash ? (int)(slash - highest.data) : 0, highest.data)
                 : NULL;
}

/* Gives the bags' folders by id. A file that lies elsewhere is later reported as added. */
static json_t *find_bags(json_t *files, const char *top) {
    if (!top) {
        struct span text = text_of(json_object_get(files, BAG_SESSION));
        json_auto_t *session = json_loadb(text.data, text.len, 0, NULL);
        return json_pack("{ss}", json_text_or(session, "id", "(unknown)"), "");
    }
    AUTO_FREE char *prefix = path_in(top, "");
    json_t *bags = json_object(), *file;
    const char *path;
    struct span folder;
    json_object_foreach (files, path, file) {
        if (marked_folder(path, &folder) < 0 || !span_starts(folder, prefix))
            continue;
        struct span id = span_from(folder, strlen(prefix));
        if (id.len && !span_contains(id, "/"))
            json_object_setn_new(bags, id.data, id.len, json_stringn(folder.data, folder.len));
    }
    return bags;
}

static const char *explain_unlisted(const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (text_starts(path, "__MACOSX/") || text_equals(name, ".DS_Store") || text_starts(name, "._"))
        return "was added, as macOS does when it shows or zips a folder; check the original "
               "export, or remove such files: zip -d BUNDLE '__MACOSX/*' '*.DS_Store'";
    if (span_equals_nocase(span_of(name), "Thumbs.db") ||
        span_equals_nocase(span_of(name), "desktop.ini"))
        return "was added, as Windows does when it shows a folder; check the original export, or "
               "remove this file";
    return "was added: the seal does not list it";
}

json_t *verify_bundle(const char *path, const struct minisign_public *trusted, size_t count,
                      struct error *err) {
    return verify_bundle_with(path, trusted, count, &(struct verify_options){0}, err);
}

json_t *verify_bundle_with(const char *path, const struct minisign_public *trusted, size_t count,
                           const struct verify_options *options, struct error *err) {
    json_auto_t *files = inventory_read(path, err);
    if (!files)
        return NULL;
    AUTO_FREE char *top = find_top(files);
    json_auto_t *bags = find_bags(files, top);
    if (!json_object_size(bags)) {
        error_set(err, ERR_INVALID,
                  "it holds no session: no folder in it has a " BAG_DECLARATION
                  ". If the export is a ZIP inside it, check that ZIP");
        return NULL;
    }
    struct check check = {trusted, count, 0, files, json_array(), json_array(), options, top ?: ""};
    AUTO_FREE char *index = path_in(check.top, BAG_INDEX),
                   *signature = path_in(check.top, BAG_INDEX_SIGNATURE);
    const char *name;
    json_t *value;
    json_object_foreach (bags, name, value)
        check_bag(&check, json_string_value(value), name);
    if (json_object_size(bags) > 1 || json_object_get(files, index) ||
        json_object_get(files, signature))
        check_index(&check, bags);
    json_object_foreach (files, name, value)
        if (!json_object_get(value, "claimed"))
            add_problem(&check, name, json_text_or(value, "fault", explain_unlisted(name)));
    return json_pack("{sb so so}", "ok", check.problem_count == 0, "sessions", check.sessions,
                     "problems", check.problems);
}
