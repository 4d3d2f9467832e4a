/* Judges each file that is about to leave the browser by the policy's `uploads`, and keeps those
 * that pass as evidence. It remembers the files that were given to pages, so that a request which
 * sends one of them, whole or in chunks, is no second upload.
 * Thread: the event loop. Its jobs run one at a time, in the order of asking. */
#pragma once
#include "identity/requests/request_files.h"
#include "orchestrator/session/files.h"

struct upload_judge *upload_judge_new(struct session *session);
void upload_judge_free(struct upload_judge *judge);
void upload_judge_stop(struct upload_judge *judge); /* the session's end waits for its jobs */

/* `failure` names the first file that was refused; those after it were not looked at. */
typedef void upload_verdict_fn(void *user, const struct error *failure);

struct upload_question {
    struct sent_files files; /* the array is taken; the content must last until the verdict */
    struct action action;    /* of their entries */
    struct span url;         /* of the request that sends them; absent if they go to a page */
    upload_verdict_fn *on_verdict;
    void *user;
};

/* The verdict comes once, perhaps before this returns, and after the files have been logged. */
void upload_judge_ask(struct upload_judge *judge, struct upload_question question);

/* For a caller that has more to do with a file before it is logged: `work` may call
 * upload_judge_keep, which blocks, and takes a file on its way to a page. */
void upload_judge_run(struct upload_judge *judge, bool (*work)(void *user, struct error *err),
                      void (*done)(void *user, const struct error *failure), void *user);
/* From `done`: the job has a further step, which comes before any other job. */
void upload_judge_go_on(struct upload_judge *judge, bool (*work)(void *user, struct error *err),
                        void (*done)(void *user, const struct error *failure));
bool upload_judge_keep(struct upload_judge *judge, struct kept_file *file, struct span content,
                       struct error *err);
/* For a download that goes to a page, and is kept already at `path` in the bag. */
bool upload_judge_admit_download(struct upload_judge *judge, const char *name, const char *path,
                                 struct error *err);
