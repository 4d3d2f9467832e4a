#include "orchestrator/session/downloads.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/files.h"

#include <sys/queue.h>

struct download {
    LIST_ENTRY(download) link;
    struct downloads *downloads;
    char guid[CDP_ID_SIZE];
    json_t *url;
    struct kept_file file;
    bool copying;
};

struct downloads {
    struct session *session;
    LIST_HEAD(, download) active;
};

void downloads_govern(struct downloads *downloads, const char *context, bool wanted) {
    cdp_call(downloads->session->pipe, NULL, "Browser.setDownloadBehavior",
             json_pack("{ss ss* ss sb}", "behavior", wanted ? "allowAndName" : "deny",
                       "browserContextId", context, "downloadPath", SANDBOX_DOWNLOADS,
                       "eventsEnabled", true),
             NULL, NULL);
}

/* `why` is NULL for a file that was accepted. */
static void conclude(struct download *download, const char *verdict, const char *why) {
    struct session *session = download->downloads->session;
    files_record(session, &download->file, &(struct action){"page", NULL, "browser", "download"},
                 json_pack("{sO}", "url", download->url), verdict, why);
    AUTO_FREE char *path = memory_format(SANDBOX_DOWNLOADS "/%s", download->guid);
    json_auto_t *progress =
        json_pack("{ss sI sI ss ss*}", "guid", download->guid, "totalBytes",
                  (json_int_t)download->file.size, "receivedBytes", (json_int_t)download->file.size,
                  "state", why ? "canceled" : "completed", "filePath", why ? NULL : path);
    clients_tell_download(session->clients, "Browser.downloadProgress", progress);
    LIST_REMOVE(download, link);
    json_decref(download->url);
    free(download);
}

static bool copy_out(void *user, struct error *err) {
    struct download *download = user;
    int folder = sandbox_handle(download->downloads->session->sandbox, HANDLE_DOWNLOADS);
    AUTO_FD int fd = file_open(folder, download->guid, O_RDONLY, err);
    return fd >= 0 && files_keep(&download->file, fd, err);
}

static void copied(void *user, const struct error *failure) {
    struct session *session = ((struct download *)user)->downloads->session;
    conclude(user, failure ? "failed" : "allow", failure ? failure->message : NULL);
    session_step(session, SESSION_ENDING);
}

static void began(struct downloads *downloads, const json_t *params) {
    struct download *download = memory_new(sizeof *download);
    download->downloads = downloads;
    TEXT_SET(download->guid, json_text_at(params, "guid"));
    download->url = url_for_log(json_span(json_object_get(params, "url")));
    files_name(&download->file, "download",
               json_span(json_object_get(params, "suggestedFilename")));
    LIST_INSERT_HEAD(&downloads->active, download, link);
    clients_tell_download(downloads->session->clients, "Browser.downloadWillBegin", params);
}

static void progressed(struct downloads *downloads, const json_t *params) {
    struct download *download;
    LIST_FOREACH (download, &downloads->active, link)
        if (text_equals(download->guid, json_text_at(params, "guid")))
            break;
    if (!download || download->copying)
        return;
    const char *state = json_text_at(params, "state");
    download->file.size = json_int_or(params, "receivedBytes", 0);
    if (text_equals(state, "completed")) {
        download->copying = true;
        job_run(downloads->session->loop, copy_out, copied, download);
    } else if (text_equals(state, "canceled")) {
        conclude(download, "failed", "it was cancelled, or its connection broke");
    } else {
        clients_tell_download(downloads->session->clients, "Browser.downloadProgress", params);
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
        if (download->copying)
            session_await(downloads->session, SESSION_ENDING);
        else
            conclude(download, "failed", "the session ended before it was complete");
    }
}

struct downloads *downloads_new(struct session *session) {
    struct downloads *downloads = memory_new(sizeof *downloads);
    downloads->session = session;
    return downloads;
}

void downloads_free(struct downloads *downloads) {
    free(downloads);
}
