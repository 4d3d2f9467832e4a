/* The context that all parts of a session share: its phase, what it was started with, the browser,
 * the journal, and who has control. A part gets any other part that it needs in its constructor.
 *
 * Thread: the event loop. The parts live as long as the process, so their callbacks need no guard
 * against a part that has been freed. */
#pragma once
#include "base/subscribers.h"
#include "cdp/relay.h"
#include "identity/secrets/secrets.h"
#include "orchestrator/sandbox/sandbox.h"
#include "orchestrator/wire/descriptors.h"
#include "orchestrator/wire/launch_plan.h"
#include "orchestrator/wire/session_config.h"

#define SESSION_KEY_SIZE 80 /* for the name of an API key */

enum session_state {
    SESSION_NEW,
    SESSION_LAUNCHING,
    SESSION_READY,    /* in the pool: it has no config, logs nothing, and the gate is shut */
    SESSION_STARTING, /* cookies and imported storage go into the browser */
    SESSION_RUNNING,
    SESSION_ENDING,
    SESSION_ENDED,
};

struct session_ending {
    char *reason;  /* becomes the session's endReason */
    char *message; /* may be NULL */
    char *key;     /* the name of the key that ended it, or NULL */
};

enum activity {
    ACTIVITY_COMMAND,     /* a client sent any command */
    ACTIVITY_TAB_COMMAND, /* that command was allowed, and goes to a tab or frame */
    ACTIVITY_OPERATOR,    /* the person in control did something */
    ACTIVITY_NETWORK,     /* a page navigated, or a request ended */
};

struct session_events {
    void (*on_configured)(void *user);
    /* Every session_await of this phase has had its session_step. */
    void (*on_phase_done)(void *user, enum session_state phase);
    void (*on_ending)(void *user); /* the state has just become SESSION_ENDING */
    void (*on_activity)(void *user, enum activity activity);
    void (*on_control_changed)(void *user);
    /* Any command wakes a frozen browser, so a part that sends some regularly has to pause. */
    void (*on_standby)(void *user, bool is_beginning);
};

struct session {
    uv_loop_t *loop;
    enum session_state state;
    int awaited;             /* the steps that the present phase still waits for */
    int64_t start_steady_ms; /* 0 until the session runs */
    struct session_ending ending;

    struct launch_plan plan; /* zeroed until the launch */
    /* Until the server has sent the config, these are empty, and the policy has only defaults. */
    bool is_configured;
    struct session_config config;
    const struct policy *policy;
    struct secrets secrets;

    /* These three are NULL until the launch, and stay so if it fails. */
    struct sandbox *sandbox;
    struct cdp_pipe *pipe;
    struct cdp_relay *relay;
    bool is_browser_alive;
    char world[48]; /* the random name of the host's isolated worlds */

    struct journal *journal;

    /* The key of the person who has control, or "" while the agent has it. */
    char holder[SESSION_KEY_SIZE];
    bool holder_has_acted;

    struct subscribers subscribers;
};

void session_init(struct session *session, uv_loop_t *loop);
void session_clear(struct session *session); /* once the loop has run dry */
void session_subscribe(struct session *session, const struct session_events *events, void *user);

/* `message` is the server's MESSAGE_BEGIN. */
bool session_configure(struct session *session, const json_t *message, struct error *err);

/* Launching, starting and ending each wait for several parts. A part calls session_await when it
 * begins such work, and session_step when it is done. Outside `phase`, both do nothing. */
void session_enter(struct session *session, enum session_state phase); /* awaits one step */
void session_await(struct session *session, enum session_state phase);
void session_step(struct session *session, enum session_state phase);

/* Begins to end the session. `message` and `key` may be NULL. The first call wins. */
void session_end(struct session *session, const char *reason, const char *message, const char *key);
void session_replace_end_cause(struct session *session, const char *reason, const char *message);
void session_add_end_message(struct session *session, const char *text);
const char *session_end_status(const struct session *session); /* COMPLETED, TIMED_OUT or ERROR */

void session_note_activity(struct session *session, enum activity activity);
void session_note_standby(struct session *session, bool is_beginning);
/* Gives control to `key`, or with NULL to the agent. Clients' commands wait while a person has it,
 * and those that have waited run before this returns. */
void session_set_holder(struct session *session, const char *key);

int64_t session_ms(const struct session *session);         /* the present position in the video */
const char *session_key(const struct session *session);    /* the name of the key that created it */
const char *session_holder(const struct session *session); /* NULL while the agent has control */
/* The holder, once they have acted. Until then, what a page reports is still the agent's doing. */
const char *session_acting_holder(const struct session *session);
bool session_writes_profile(const struct session *session); /* it has run, and holds the lease */
bool session_is_rerun(const struct session *session);
enum archive_mode session_archive_mode(const struct session *session);
bool session_has_secrets(const struct session *session);
/* Whether requests are checked by more than the rules on uploads. */
bool session_restricts_requests(const struct session *session);
