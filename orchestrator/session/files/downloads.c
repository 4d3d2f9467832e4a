#include "orchestrator/session/files/downloads.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>

/* A file of this size is copied while it grows, so that little is left when it is complete. */
#define FOLLOW_FROM_BYTES ((int64_t)8 << 20)
/* Between looks at a growing file. The browser reports its progress only twice a second. */
#define SHORTEST_PAUSE_MS 20
#define LONGEST_PAUSE_MS 1000
#define MAX_CONTEXTS 10000

static const struct action by_page = {"page", NULL, "browser", "download"};

enum stage {
    IN_FLIGHT,
    COPYING,
    REFUSED,   /* and logged, but the browser has not let go of it yet */
    FORGOTTEN, /* only a job still refers to it */
};

struct download {
    LIST_ENTRY(download) link;
    struct downloads *downloads;
    char guid[CDP_ID_SIZE];
    json_t *url;
    struct kept_file file;
    enum stage stage;
    bool is_following; /* a job is copying what has come so far */
    struct timer *next_look;
    int64_t pause_ms, followed_bytes;
};

struct downloads {
    struct session *session;
    struct file_log *log;
    LIST_HEAD(, download) active;
    json_t *contexts; /* their ids as keys, "" being the default one */
    size_t taken;     /* accepted, or still on their way */
    struct subscribers subscribers;
};

void downloads_subscribe(struct downloads *downloads, const struct downloads_events *events,
                         void *user) {
    subscribers_add(&downloads->subscribers, events, user);
}

bool downloads_are_running(const struct downloads *downloads) {
    return !LIST_EMPTY(&downloads->active);
}

void downloads_set_allowed(struct downloads *downloads, const char *context, bool is_allowed) {
    if (json_object_size(downloads->contexts) < MAX_CONTEXTS)
        json_object_set_new(downloads->contexts, context ? context : "", json_true());
    cdp_call(downloads->session->pipe, NULL, "Browser.setDownloadBehavior",
             json_pack("{ss ss* ss sb}", "behavior", is_allowed ? "allowAndName" : "deny",
                       "browserContextId", context, "downloadPath", SANDBOX_DOWNLOADS,
                       "eventsEnabled", true),
             NULL, NULL);
}

static void tell_clients(struct downloads *downloads, const char *method, const json_t *params) {
    SUBSCRIBERS_EMIT(&downloads->subscribers, downloads_events, on_progress, method, params);
}

static int folder_of(const struct download *download) {
    return sandbox_handle(download->downloads->session->sandbox, HANDLE_DOWNLOADS);
}

static const struct file_rules *rules_of(const struct download *download) {
    return &download->downloads->session->policy->downloads;
}

static void download_free(struct download *download) {
    file_copy_clear(&download->file.copy);
    timer_free(download->next_look);
    json_decref(download->url);
    free(download);
}

static void forget(struct download *download, bool keeps_file) {
    if (!keeps_file)
        unlinkat(folder_of(download), download->guid, 0);
    LIST_REMOVE(download, link);
    download->stage = FORGOTTEN;
    if (!download->is_following)
        download_free(download);
}

/* `failure` is NULL for a file that was accepted. */
static void conclude(struct download *download, const struct error *failure) {
    struct downloads *downloads = download->downloads;
    const struct kept_file *file = &download->file;
    file_log_finish(downloads->log, file, &by_page, download->url, failure);
    json_auto_t *progress = json_pack(
        "{ss sI sI ss}", "guid", download->guid, "totalBytes", (json_int_t)file->size,
        "receivedBytes", (json_int_t)file->size, "state", failure ? "canceled" : "completed");
    if (failure) {
        downloads->taken--;
        json_put(progress, "vitrineReason", json_clean(failure->message));
    } else {
        SUBSCRIBERS_EMIT(&downloads->subscribers, downloads_events, on_download_done, file,
                         download->guid);
        json_put(progress, "filePath", json_sprintf(SANDBOX_DOWNLOADS "/%s", download->guid));
        json_put(progress, "vitrineFile", json_pack("{ss ss}", "id", file->id, "name", file->name));
    }
    tell_clients(downloads, "Browser.downloadProgress", progress);
}

/* The browser's events do not say which context a download is in, so each is told to cancel it. */
static void refuse(struct download *download, const struct error *why) {
    const char *context;
    json_t *unused;
    json_object_foreach (download->downloads->contexts, context, unused)
        cdp_call(download->downloads->session->pipe, NULL, "Browser.cancelDownload",
                 json_pack("{ss ss*}", "guid", download->guid, "browserContextId",
                           *context ? context : NULL),
                 NULL, NULL);
    download->stage = REFUSED;
    conclude(download, why);
}

static bool copy_whole(void *user, struct error *err) {
    struct download *download = user;
    AUTO_FD int fd = file_open(folder_of(download), download->guid, O_RDONLY, err);
    return fd >= 0 && kept_file_keep(&download->file, rules_of(download), fd, err);
}

static void on_copied(void *user, const struct error *failure) {
    struct download *download = user;
    struct session *session = download->downloads->session;
    conclude(download, failure);
    forget(download, !failure);
    session_step(session, SESSION_ENDING);
}

static bool copy_so_far(void *user, struct error *err) {
    struct download *download = user;
    AUTO_FREE char *name = memory_format("%s.crdownload", download->guid);
    AUTO_FD int fd = file_open(folder_of(download), name, O_RDONLY, err);
    struct stat status;
    if (fd < 0)
        return false;
    if (fstat(fd, &status) < 0 || status.st_size < FOLLOW_FROM_BYTES)
        return true;
    return kept_file_begin(&download->file, rules_of(download), fd, err);
}

static void on_followed(void *user, const struct error *failure) {
    (void)failure; /* if it matters, it happens again in copy_whole */
    struct download *download = user;
    bool has_grown = download->file.copy.size > download->followed_bytes;
    download->is_following = false;
    download->followed_bytes = download->file.copy.size;
    download->pause_ms =
        has_grown ? SHORTEST_PAUSE_MS : MIN(2 * download->pause_ms, LONGEST_PAUSE_MS);
    if (download->stage == FORGOTTEN)
        download_free(download);
    else if (download->stage == COPYING)
        job_run(download->downloads->session->loop, copy_whole, on_copied, download);
    else
        timer_start(download->next_look, download->pause_ms);
}

static void on_look_due(void *user) {
    struct download *download = user;
    if (download->stage != IN_FLIGHT)
        return;
    download->is_following = true;
    job_run(download->downloads->session->loop, copy_so_far, on_followed, download);
}

static void on_will_begin(struct downloads *downloads, const json_t *params) {
    struct session *session = downloads->session;
    struct download *download = memory_new(sizeof *download);
    download->downloads = downloads;
    TEXT_SET(download->guid, json_text_at(params, "guid"));
    download->url = journal_url(session->journal, json_span(json_object_get(params, "url")));
    kept_file_init(&download->file, "download",
                   json_span(json_object_get(params, "suggestedFilename")));
    download->next_look = timer_new(session->loop, on_look_due, download);
    download->pause_ms = SHORTEST_PAUSE_MS;
    timer_start(download->next_look, download->pause_ms);
    LIST_INSERT_HEAD(&downloads->active, download, link);
    tell_clients(downloads, "Browser.downloadWillBegin", params);
    struct error err;
    if (file_rules_allow_name(rules_of(download), download->file.name, downloads->taken++, &err))
        file_log_start(downloads->log, &download->file, &by_page, download->url);
    else
        refuse(download, &err);
}

static void give_up(struct download *download, const struct error *why) {
    if (download->stage == IN_FLIGHT)
        conclude(download, why);
    forget(download, false);
}

static void on_progress(struct downloads *downloads, const json_t *params) {
    struct download *download;
    LIST_FOREACH (download, &downloads->active, link)
        if (text_equals(download->guid, json_text_at(params, "guid")))
            break;
    if (!download || download->stage == COPYING)
        return;
    download->file.size = json_int_or(params, "receivedBytes", 0);
    int64_t size = MAX(download->file.size, json_int_or(params, "totalBytes", 0));
    struct error err;
    if (download->stage == IN_FLIGHT && !file_rules_allow_size(rules_of(download), size, &err))
        refuse(download, &err);

    const char *state = json_text_at(params, "state");
    if (text_equals(state, "inProgress")) {
        if (download->stage == IN_FLIGHT)
            tell_clients(downloads, "Browser.downloadProgress", params);
    } else if (download->stage == IN_FLIGHT && text_equals(state, "completed")) {
        download->stage = COPYING;
        if (!download->is_following)
            job_run(downloads->session->loop, copy_whole, on_copied, download);
    } else {
        give_up(download,
                &(struct error){ERR_UNAVAILABLE, "it was cancelled, or its connection broke"});
    }
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    struct downloads *downloads = user;
    if (!text_starts(event->method, "Browser.download"))
        return false;
    struct error err;
    json_auto_t *params = cdp_parse(event->params, &err);
    if (!params || downloads->session->state != SESSION_RUNNING)
        return true;
    if (text_equals(event->method, "Browser.downloadWillBegin"))
        on_will_begin(downloads, params);
    else
        on_progress(downloads, params);
    return true;
}

static void launch(void *user) {
    downloads_set_allowed(user, NULL, true);
}

/* The session's end waits for the downloads that are being copied, and cuts off the others. */
static void stop(void *user) {
    struct downloads *downloads = user;
    for (struct download *download = LIST_FIRST(&downloads->active), *next; download;
         download = next) {
        next = LIST_NEXT(download, link);
        if (download->stage == COPYING)
            session_await(downloads->session, SESSION_ENDING);
        else
            give_up(download,
                    &(struct error){ERR_UNAVAILABLE, "the session ended before it was complete"});
    }
}

struct downloads *downloads_new(struct session *session, struct file_log *log) {
    struct downloads *downloads = memory_new(sizeof *downloads);
    *downloads = (struct downloads){.session = session, .log = log, .contexts = json_object()};
    return downloads;
}

static void destroy(void *user) {
    struct downloads *downloads = user;
    json_decref(downloads->contexts);
    free(downloads);
}

const struct part downloads_part = {
    .launch = launch, .on_cdp_event = on_cdp_event, .stop = stop, .free = destroy};
