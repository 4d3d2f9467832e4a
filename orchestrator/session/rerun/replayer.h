/* Answers each request of a re-run from its archive, and logs a `divergence` wherever the answer is
 * not exactly the recorded one. In any other session it does nothing. */
#pragma once
#include "orchestrator/session/archive/sent_capture.h"
#include "recorder/rerun/answers.h"

struct replayer;
extern const struct part replayer_part;
extern const struct request_handler replayer_requests;

struct divergence {
    const char *kind;   /* miss, body, query, ids, repeat, cut, message or profile */
    const char *reason; /* the rest of a sentence */
    const char *method;
    struct span url;
    const struct archive_exchange *recorded; /* may be NULL */
    bool is_decisive;                        /* the session cannot count as reproduced */
};

struct replayer_events {
    void (*on_divergence)(void *user, const struct divergence *divergence);
};

struct replayer *replayer_new(struct session *session, struct sent_capture *sent);
void replayer_subscribe(struct replayer *replayer, const struct replayer_events *events,
                        void *user);

/* Reads the archive on another thread. The session's start waits for that, and fails if it does. */
void replayer_load(struct replayer *replayer);
/* Both are NULL unless the session is a re-run that has started. */
const struct archive_contents *replayer_archive(const struct replayer *replayer);
struct answers *replayer_answers(const struct replayer *replayer);

/* Chooses an answer, and logs its divergence if it has one. NULL after a miss. */
const struct archive_exchange *replayer_choose(struct replayer *replayer,
                                               const struct live_request *request,
                                               const char *resource, bool *is_repeat);
void replayer_diverge(struct replayer *replayer, const struct divergence *divergence);
