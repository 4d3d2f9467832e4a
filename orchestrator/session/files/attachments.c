#include "orchestrator/session/files/attachments.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <sys/param.h>
#include <sys/queue.h>

#define STAGED_PATH SANDBOX_TMP "/" ATTACHMENTS_STAGED
/* A folder can have a thousand files, which would not fit into one line of the log. */
#define FILES_PER_ENTRY 100

struct offer {
    TAILQ_ENTRY(offer) link;
    struct kept_file file;
    char *path;       /* where the browser has it */
    char *aliases[2]; /* a client may name it by these */
    bool is_attached; /* a page has been given it */
};

struct attachments {
    struct session *session;
    struct upload_checker *checker;
    TAILQ_HEAD(offer_list, offer) offers; /* the oldest first */
};

static void add_offer(struct attachments *attachments, const struct kept_file *file,
                      const char *path, const char *alias, const char *other_alias) {
    struct offer *offer = memory_new(sizeof *offer);
    offer->file = *file;
    offer->path = memory_text(path);
    offer->aliases[0] = memory_text(alias);
    offer->aliases[1] = memory_text(other_alias);
    TAILQ_INSERT_TAIL(&attachments->offers, offer, link);
}

void attachments_offer(struct attachments *attachments, const struct kept_file *file,
                       const char *path, const char *alias) {
    add_offer(attachments, file, path, path, alias);
}

/* A page sees the name of its file, so the download gets a second link under its own name. */
static void on_download_done(void *user, const struct kept_file *file, const char *guid) {
    struct attachments *attachments = user;
    int downloads = sandbox_handle(attachments->session->sandbox, HANDLE_DOWNLOADS);
    char name[256];
    struct error err;
    text_file_name(file->name, name, sizeof name);
    AUTO_FD int folder = file_make_folder(downloads, file->id, &err);
    if (folder < 0 || linkat(downloads, guid, folder, name, 0) < 0)
        return;
    AUTO_FREE char *path = memory_format(SANDBOX_DOWNLOADS "/%s/%s", file->id, name);
    AUTO_FREE char *by_guid = memory_format(SANDBOX_DOWNLOADS "/%s", guid);
    AUTO_FREE char *by_name = memory_format(SANDBOX_DOWNLOADS "/%s", name);
    add_offer(attachments, file, path, by_guid, by_name);
}

/* Of several files with the same name, the newest counts. */
static struct offer *find_offer(const struct attachments *attachments, struct span path) {
    struct offer *offer = path.data ? TAILQ_LAST(&attachments->offers, offer_list) : NULL;
    while (offer && !span_equals(path, offer->aliases[0]) && !span_equals(path, offer->aliases[1]))
        offer = TAILQ_PREV(offer, offer_list, link);
    return offer;
}

/* Adds the file to `logged`. A download meets the rules on uploads when a page first gets it. */
static bool attach(struct attachments *attachments, struct offer *offer, json_t *logged,
                   struct error *err) {
    const struct kept_file *file = &offer->file;
    if (text_equals(file->kind, "download") && !offer->is_attached &&
        !upload_checker_admit_download(attachments->checker, file->name, file->path, err))
        return false;
    offer->is_attached = true;
    json_array_append_new(logged, json_pack("{ss ss}", "id", file->id, "name", file->name));
    return true;
}

static bool is_below(const char *path, struct span folder) {
    return strlen(path) > folder.len && memcmp(path, folder.data, folder.len) == 0 &&
           path[folder.len] == '/';
}

/* Only staged files are below ATTACHMENTS_TREES, so a folder there is as safe as each file in it.
 */
static bool attach_folder(struct attachments *attachments, struct span folder, json_t *logged,
                          struct error *err) {
    size_t before = json_array_size(logged);
    struct offer *offer;
    if (folder.data && span_starts(folder, STAGED_PATH "/" ATTACHMENTS_TREES "/"))
        TAILQ_FOREACH (offer, &attachments->offers, link)
            if (is_below(offer->path, folder))
                attach(attachments, offer, logged, err);
    if (json_array_size(logged) > before)
        return true;
    return error_set(err, ERR_DENIED,
                     "the browser cannot read your files; use `vitrine run`, or send the file to "
                     "POST /v1/sessions/%s/uploads, then name it as " STAGED_PATH "/NAME",
                     session_config_id(&attachments->session->config));
}

/* Rewrites `path` to where the browser has the file. */
static bool admit_path(struct attachments *attachments, json_t *path, json_t *logged,
                       struct error *err) {
    /* The bridge of `vitrine run` puts {"error"} in the place of a path that it could not stage. */
    if (json_text_at(path, "error"))
        return error_set(err, ERR_DENIED, "%s", json_text_at(path, "error"));
    if (!file_rules_allow_name(&attachments->session->policy->uploads, NULL, 0, err))
        return false;
    struct offer *offer = find_offer(attachments, json_span(path));
    if (!offer)
        return attach_folder(attachments, json_span(path), logged, err);
    json_string_set(path, offer->path);
    return attach(attachments, offer, logged, err);
}

static bool log_attached(struct session *session, const json_t *files, const struct action *action,
                         struct error *err) {
    for (size_t from = 0; from < json_array_size(files); from += FILES_PER_ENTRY) {
        json_t *some = json_array();
        for (size_t i = from; i < from + FILES_PER_ENTRY; i++)
            json_array_append(some, json_array_get(files, i));
        if (!journal_require(session->journal, action, json_pack("{so}", "files", some), err))
            return false;
    }
    return true;
}

bool attachments_admit(struct attachments *attachments, json_t *paths, const struct action *action,
                       struct error *err) {
    json_auto_t *logged = json_array();
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (!admit_path(attachments, json_array_get(paths, i), logged, err))
            return false;
    return log_attached(attachments->session, logged, action, err);
}

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    struct attachments *attachments = user;
    json_t *paths = NULL;
    if (command_is(command, "DOM.setFileInputFiles"))
        paths = json_at(command->params, "files");
    else if (command_is(command, "Input.dispatchDragEvent"))
        paths = json_at(command->params, "data.files");
    struct action action = {"agent", session_key(attachments->session), "relay", "attach"};
    return !paths || attachments_admit(attachments, paths, &action, err);
}

int64_t attachments_largest(const struct attachments *attachments) {
    int64_t largest = -1;
    const struct offer *offer;
    TAILQ_FOREACH (offer, &attachments->offers, link)
        if (offer->is_attached)
            largest = MAX(largest, offer->file.size);
    return largest;
}

/* The browser tells only the name under which it will send a file from its disk. So the file is the
 * only one that pages have, or else the only one of that name. */
static const struct kept_file *find_attached(const struct attachments *attachments,
                                             struct span sent_name) {
    char whole[KIB], wanted[256], name[256];
    span_copy(sent_name, whole, sizeof whole);
    text_file_name(whole, wanted, sizeof wanted);
    const struct kept_file *any = NULL, *namesake = NULL;
    size_t count = 0, namesakes = 0;
    const struct offer *offer;
    TAILQ_FOREACH (offer, &attachments->offers, link) {
        if (!offer->is_attached)
            continue;
        any = &offer->file;
        count++;
        text_file_name(offer->file.name, name, sizeof name);
        if (text_equals(name, wanted)) {
            namesake = &offer->file;
            namesakes++;
        }
    }
    if (count == 1)
        return any;
    return namesakes == 1 ? namesake : NULL;
}

bool attachments_fill_gaps(const struct attachments *attachments, struct request_body *body,
                           size_t limit, struct error *err) {
    AUTO_BYTES struct bytes whole = {.limit = limit};
    struct body_parts parts = {.body = body};
    struct span rest = bytes_span(&body->bytes);
    while (body_parts_next(&parts)) {
        if (!parts.has_gap)
            continue;
        const struct kept_file *file = find_attached(attachments, parts.form.filename);
        if (!file)
            return error_set(err, ERR_DENIED,
                             "a secret can be swapped in beside a file only if that has a name of "
                             "its own among the session's uploads; rename the file");
        size_t before = (size_t)(parts.form.content.data - rest.data);
        if (!bytes_append(&whole, rest.data, before, err) ||
            !file_read(SESSION_FOLDER_FD, file->path, &whole, err))
            return error_prefix(err, "a secret cannot be swapped in beside this file");
        rest = span_from(rest, before);
    }
    if (!bytes_add(&whole, rest, err))
        return false;
    struct bytes with_gaps = body->bytes;
    body->bytes = whole;
    whole = with_gaps;
    body->gap_count -= parts.gaps_passed;
    return true;
}

struct attachments *attachments_new(struct session *session, struct downloads *downloads,
                                    struct upload_checker *checker) {
    static const struct downloads_events events = {.on_download_done = on_download_done};
    struct attachments *attachments = memory_new(sizeof *attachments);
    *attachments = (struct attachments){.session = session, .checker = checker};
    TAILQ_INIT(&attachments->offers);
    downloads_subscribe(downloads, &events, attachments);
    return attachments;
}

static void destroy(void *user) {
    struct attachments *attachments = user;
    for (struct offer *offer = TAILQ_FIRST(&attachments->offers), *next; offer; offer = next) {
        next = TAILQ_NEXT(offer, link);
        free(offer->path);
        free(offer->aliases[0]);
        free(offer->aliases[1]);
        free(offer);
    }
    free(attachments);
}

const struct part attachments_part = {.free = destroy};
const struct command_handler attachments_commands = {.admit = admit};
