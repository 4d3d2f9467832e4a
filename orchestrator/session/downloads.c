#include "orchestrator/session/downloads.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/file_rules.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/files.h"
#include "orchestrator/session/uploads.h"

#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>

#define FOLLOW_FROM_BYTES ((int64_t)8 << 20)
/* Between looks at a growing file. The browser tells of its progress only twice a second. */
#define SHORTEST_PAUSE_MS 20
#define LONGEST_PAUSE_MS 1000

static const struct action by_page = {"page", NULL, "browser", "download"};

enum stage {
    IN_FLIGHT,
    COPYING,
    REFUSED, /* and logged, but the browser has not let go of it yet */
    FORGOTTEN
};

struct download {
    LIST_ENTRY(download) link;
    struct downloads *downloads;
    char guid[CDP_ID_SIZE];
    json_t *url;
    struct kept_file file;
    enum stage stage;
    bool following; /* a job is copying what has come so far, and will call back */
    struct timer *look;
    int64_t pause_ms, followed_bytes;
};

struct downloads {
    struct session *session;
    LIST_HEAD(, download) active;
    json_t *contexts; /* their ids as keys, "" being the default */
    size_t taken;     /* accepted or still on their way */
};

void downloads_govern(struct downloads *downloads, const char *context, bool wanted) {
    if (json_object_size(downloads->contexts) < 10000)
        json_object_set_new(downloads->contexts, context ? context : "", json_true());
    cdp_call(downloads->session->pipe, NULL, "Browser.setDownloadBehavior",
             json_pack("{ss ss* ss sb}", "behavior", wanted ? "allowAndName" : "deny",
                       "browserContextId", context, "downloadPath", SANDBOX_DOWNLOADS,
                       "eventsEnabled", true),
             NULL, NULL);
}

static int folder_of(const struct download *download) {
    return sandbox_handle(download->downloads->session->sandbox, HANDLE_DOWNLOADS);
}

static void release(struct download *download) {
    file_copy_clear(&download->file.copy);
    timer_free(download->look);
    json_decref(download->url);
    free(download);
}

static void forget(struct download *download, bool keep_file) {
    if (!keep_file)
        unlinkat(folder_of(download), download->guid, 0);
    LIST_REMOVE(download, link);
    download->stage = FORGOTTEN;
    if (!download->following)
        release(download);
}

/* `failure` is NULL for a file that was accepted. */
static void conclude(struct download *download, const struct error *failure) {
    struct session *session = download->downloads->session;
    download->downloads->taken -= failure != NULL;
    files_record(session, &download->file, &by_page, json_pack("{sO}", "url", download->url),
                 failure);
    AUTO_FREE char *path = memory_format(SANDBOX_DOWNLOADS "/%s", download->guid);
    if (!failure)
        uploads_offer_download(session->uploads, &download->file, download->guid);
    json_auto_t *progress =
        json_pack("{ss sI sI ss ss*}", "guid", download->guid, "totalBytes",
                  (json_int_t)download->file.size, "receivedBytes", (json_int_t)download->file.size,
                  "state", failure ? "canceled" : "completed", "filePath", failure ? NULL : path);
    if (failure)
        json_put(progress, "vitrineReason", json_clean(failure->message));
    else
        json_put(progress, "vitrineFile",
                 json_pack("{ss ss}", "id", download->file.id, "name", download->file.name));
    clients_tell_download(session->clients, "Browser.downloadProgress", progress);
}

/* The events do not say in which context it is. */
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

static bool copy_out(void *user, struct error *err) {
    struct download *download = user;
    AUTO_FD int fd = file_open(folder_of(download), download->guid, O_RDONLY, err);
    return fd >= 0 &&
           files_keep(&download->file, download->downloads->session->policy, fd, INT64_MAX, err);
}

static void copied(void *user, const struct error *failure) {
    struct session *session = ((struct download *)user)->downloads->session;
    conclude(user, failure);
    forget(user, !failure);
    session_step(session, SESSION_ENDING);
}

static bool follow(void *user, struct error *err) {
    struct download *download = user;
    AUTO_FREE char *name = memory_format("%s.crdownload", download->guid);
    AUTO_FD int fd = file_open(folder_of(download), name, O_RDONLY, err);
    struct stat status;
    return fd >= 0 &&
           (fstat(fd, &status) < 0 || status.st_size < FOLLOW_FROM_BYTES ||
            files_begin_keeping(&download->file, download->downloads->session->policy, fd, err));
}

/* What failed here fails again in copy_out, if it matters. */
static void followed(void *user, const struct error *failure) {
    (void)failure;
    struct download *download = user;
    download->following = false;
    bool grew = download->file.copy.size > download->followed_bytes;
    download->followed_bytes = download->file.copy.size;
    download->pause_ms = grew ? SHORTEST_PAUSE_MS : MIN(2 * download->pause_ms, LONGEST_PAUSE_MS);
    if (download->stage == FORGOTTEN)
        release(download);
    else if (download->stage == COPYING)
        job_run(download->downloads->session->loop, copy_out, copied, download);
    else
        timer_start(download->look, download->pause_ms);
}

static void look(void *user) {
    struct download *download = user;
    if (download->stage != IN_FLIGHT)
        return;
    download->following = true;
    job_run(download->downloads->session->loop, follow, followed, download);
}

static void began(struct downloads *downloads, const json_t *params) {
    struct session *session = downloads->session;
    struct download *download = memory_new(sizeof *download);
    struct error err;
    download->downloads = downloads;
    TEXT_SET(download->guid, json_text_at(params, "guid"));
    download->url = session_url(session, json_span(json_object_get(params, "url")));
    files_name(&download->file, "download",
               json_span(json_object_get(params, "suggestedFilename")));
    download->look = timer_new(session->loop, look, download);
    download->pause_ms = SHORTEST_PAUSE_MS;
    timer_start(download->look, download->pause_ms);
    LIST_INSERT_HEAD(&downloads->active, download, link);
    clients_tell_download(session->clients, "Browser.downloadWillBegin", params);
    if (!file_rules_admit(session->policy, "downloads", download->file.name, downloads->taken++,
                          &err))
        refuse(download, &err);
    else
        files_announce(session, &download->file, &by_page, download->url);
}

static void progressed(struct downloads *downloads, const json_t *params) {
    struct download *download;
    LIST_FOREACH (download, &downloads->active, link)
        if (text_equals(download->guid, json_text_at(params, "guid")))
            break;
    if (!download || download->stage == COPYING)
        return;
    const char *state = json_text_at(params, "state");
    int64_t total = json_int_or(params, "totalBytes", 0),
            size = json_int_or(params, "receivedBytes", 0);
    struct error err;
    download->file.size = size;
    if (download->stage == IN_FLIGHT &&
        !file_rules_admit_size(downloads->session->policy, "downloads", total > size ? total : size,
                               &err))
        refuse(download, &err);
    if (text_equals(state, "inProgress")) {
        if (download->stage == IN_FLIGHT)
            clients_tell_download(downloads->session->clients, "Browser.downloadProgress", params);
    } else if (download->stage == IN_FLIGHT && text_equals(state, "completed")) {
        download->stage = COPYING;
        if (!download->following)
            job_run(downloads->session->loop, copy_out, copied, download);
    } else {
        if (download->stage == IN_FLIGHT)
            conclude(download,
                     &(struct error){ERR_UNAVAILABLE, "it was cancelled, or its connection broke"});
        forget(download, false);
    }
}

bool downloads_event(struct downloads *downloads, const struct cdp_message *event) {
    if (!text_starts(event->method, "Browser.download"))
        return false;
    struct error err;
    json_auto_t *params = cdp_parse(event->params, &err);
    if (!params || downloads->session->state != SESSION_RUNNING)
        return true;
    if (text_equals(event->method, "Browser.downloadWillBegin"))
        began(downloads, params);
    else
        progressed(downloads, params);
    return true;
}

void downloads_stop(struct downloads *downloads) {
    for (struct download *download = LIST_FIRST(&downloads->active), *next; download;
         download = next) {
        next = LIST_NEXT(download, link);
        if (download->stage == COPYING) {
            session_await(downloads->session, SESSION_ENDING);
            continue;
        }
        if (download->stage == IN_FLIGHT)
            conclude(download,
                     &(struct error){ERR_UNAVAILABLE, "the session ended before it was complete"});
        forget(download, false);
    }
}

struct downloads *downloads_new(struct session *session) {
    struct downloads *downloads = memory_new(sizeof *downloads);
    downloads->session = session;
    downloads->contexts = json_object();
    return downloads;
}

void downloads_free(struct downloads *downloads) {
    json_decref(downloads->contexts);
    free(downloads);
}
