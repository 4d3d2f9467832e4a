/* A session from its admission until it is sealed. After that it is only a record in storage.
 * Work that waits keeps a reference, and looks at `state` again before it acts.
 * Thread: the event loop. No callback fires from inside the call that it was given to. */
#pragma once
#include "base/os/callback.h"
#include "base/text.h"
#include "identity/policy/policy.h"
#include "orchestrator/server/hosts/host_link.h"

#include <sys/queue.h>

enum session_state {
    SESSION_STARTING,
    SESSION_RUNNING,
    SESSION_ENDING,   /* it no longer counts against any limit */
    SESSION_FINISHED, /* it is sealed, or its seal has failed */
};

/* Only this folder changes the fields, apart from `viewers`. */
struct active_session {
    size_t references;
    uv_loop_t *loop;
    char id[SESSION_ID_SIZE];
    char identity[TEXT_NAME_SIZE];
    char key[TEXT_NAME_SIZE]; /* the name of the key that started it */
    enum session_state state;
    const struct policy *policy; /* as it was at the start */
    int64_t created_ms;
    int viewers; /* the open live views; whoever opens one counts it */

    /* Its outcome, once it is sealed or the seal has failed. */
    bool has_failed;
    char end_reason[TEXT_NAME_SIZE];

    json_t *record;    /* the document that goes to storage and to the API */
    json_t *hold;      /* or NULL; it is shown with the record, but is no part of the evidence */
    json_t *attention; /* the host's latest MESSAGE_ATTENTION, or NULL */
    json_t *usage;     /* as it was last reported to the registry's subscribers, or NULL */

    struct host_link *host; /* both are NULL once it is finished */
    struct session_profile *profile;
    int64_t last_question;
    LIST_HEAD(, session_wait) waits;
    LIST_ENTRY(active_session) link; /* in the registry */
};

/* Takes `record`, `policy` and `host`. The record has the id, the identity and the key. */
struct active_session *active_session_new(uv_loop_t *loop, json_t *record,
                                          const struct policy *policy, struct host_link *host);
struct active_session *active_session_ref(struct active_session *session);
void active_session_unref(struct active_session *session); /* accepts NULL */

/* A new object of the fields by which the server's log is searched, for log_event. */
json_t *active_session_log_fields(const struct active_session *session, const char *event);

json_t *active_session_find_link(const struct active_session *session,
                                 const char *id);                                 /* or NULL */
void active_session_set_hold(struct active_session *session, const json_t *hold); /* copies it */
/* A new copy of the record as it is now, with `hold` and `erased` as a stored record has them. */
json_t *active_session_document(const struct active_session *session);
/* The same, but for a session that is ending it waits for the seal. With `fresh` it first asks a
 * host that runs for its usage and files. It never fails. */
void active_session_describe(struct active_session *session, bool fresh, result_fn *on_document,
                             void *user);

/* Both take `message`, which is one of wire/messages.h. */
void active_session_tell(struct active_session *session, json_t *message);
/* The result is the host's whole answer. The failure is its refusal, or ERR_CONFLICT once the
 * session has finished without an answer. */
void active_session_ask(struct active_session *session, json_t *message, result_fn *on_answer,
                        void *user);
/* A new connection to its host, for a CDP client or a viewer. Returns -1 on failure. */
int active_session_connect(const struct active_session *session, struct error *err);

struct session_wait;
typedef void session_fn(void *user, struct active_session *session);

/* For a session that is not finished. `on_finished` fires once, unless the wait is cancelled. */
struct session_wait *active_session_await_finish(struct active_session *session,
                                                 session_fn *on_finished, void *user);
/* Fires once the host has started the session, or when the session finishes first. */
struct session_wait *active_session_await_start(struct active_session *session,
                                                session_fn *on_started, void *user);
void active_session_cancel_wait(struct session_wait *wait); /* accepts NULL; not after it fired */

/* For this folder: these call back those who wait. */
void active_session_report_start(struct active_session *session);
void active_session_report_answer(struct active_session *session, json_t *answer);
void active_session_report_finish(struct active_session *session);
