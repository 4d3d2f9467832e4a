/* Checks each file that is about to leave the browser against the policy's `uploads`, and keeps
 * those that pass as evidence. It remembers the files that were given to pages, so that a request
 * which sends one of them, whole or in chunks, does not count as a second upload.
 *
 * Thread: the event loop. Its jobs run on another thread, one at a time and in the order of asking.
 * The session's end waits for them. */
#pragma once
#include "identity/requests/request_files.h"
#include "orchestrator/session/files/file_log.h"

struct upload_checker;
extern const struct part upload_checker_part;

struct upload_checker *upload_checker_new(struct session *session, struct file_log *log);

struct upload_check {
    struct sent_files files; /* the array is taken; the content must last until the verdict */
    struct action action;    /* of their entries */
    struct span url;         /* of the request that sends them; absent if they go to a page */
    /* Fires once, after the files have been logged, and perhaps before upload_checker_check
     * returns. `failure` names the first file that was refused; the rest were not looked at. */
    void (*on_verdict)(void *user, const struct error *failure);
    void *user;
};

void upload_checker_check(struct upload_checker *checker, struct upload_check check);
/* For a download that goes to a page, and is kept already at `path` in the bag. */
bool upload_checker_admit_download(struct upload_checker *checker, const char *name,
                                   const char *path, struct error *err);

/* For a caller that has more to do with a file: these run its own jobs in the checker's queue. */
void upload_checker_run(struct upload_checker *checker, bool (*work)(void *user, struct error *err),
                        void (*done)(void *user, const struct error *failure), void *user);
/* Call it from `done`: the job has a further step, which comes before any other job. */
void upload_checker_continue(struct upload_checker *checker,
                             bool (*work)(void *user, struct error *err),
                             void (*done)(void *user, const struct error *failure));
/* Call it from `work`: checks and keeps a file that is on its way to a page. Blocks. */
bool upload_checker_keep(struct upload_checker *checker, struct kept_file *file,
                         struct span content, struct error *err);
