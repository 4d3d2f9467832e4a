/* Downloads. The browser saves them in the sandbox. The host copies each finished one into the
 * session's folder, hashes and logs it, and only then tells clients that it is complete. The host
 * alone sets the browser's download behaviour, because a client's own would be undone when that
 * client left. */
#pragma once
#include "orchestrator/session/files/file_log.h"

struct downloads;
extern const struct part downloads_part;

struct downloads_events {
    /* A Browser.download* event, as clients are to get it. */
    void (*on_progress)(void *user, const char *method, const json_t *params);
    /* The download was accepted. The browser has it in its folder under the name `guid`. */
    void (*on_download_done)(void *user, const struct kept_file *file, const char *guid);
};

struct downloads *downloads_new(struct session *session, struct file_log *log);
void downloads_subscribe(struct downloads *downloads, const struct downloads_events *events,
                         void *user);

/* For one browser context, or for the default one if `context` is NULL. */
void downloads_set_allowed(struct downloads *downloads, const char *context, bool is_allowed);
bool downloads_are_running(const struct downloads *downloads);
