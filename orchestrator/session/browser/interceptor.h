/* The host's only use of Fetch.enable, by which it sees the inside of requests as the gate cannot.
 * Each paused request goes through the handlers in the order of their rows in session.c. If one of
 * them asks for the response, that comes back through the handlers in the opposite order. */
#pragma once
#include "identity/requests/request_body.h"
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"

#define INTERCEPTOR_BLOCKED "Blocked by Vitrine" /* the status text of a refusal's page */

struct interceptor;
extern const struct part interceptor_part;

/* A request that waits in the browser, or its response. It lasts until it is settled. */
struct paused_request {
    json_t *params;           /* of Fetch.requestPaused */
    const json_t *request;    /* in `params`: CDP's Network.Request */
    const char *id;           /* Fetch's, which differs for each leg of a redirect */
    const char *network_id;   /* Network's, which all legs share; may be NULL */
    const char *url, *method; /* "" if they could not be read */
    size_t size;              /* of the event that brought it */
    bool is_abridged;         /* that event was too large, so its long strings are missing */
    bool is_navigation;
    bool is_redirect; /* an earlier leg led to it */
    bool is_response;
    int status; /* of the response; 0 for a request, or if the network failed */

    /* Handlers set the rest. */
    char approval_rule[24];    /* the key of the policy that wants it approved, or "" */
    char approval_reason[320]; /* what the monitor has against it, or "" */
    json_t *changes; /* for a request: Fetch.continueRequest's url, headers and postData */
    bool wants_response;
    bool may_repeat_secret; /* for a request: its response may hold the value of a secret */
    bool is_head_changed;   /* for a response: its status text or headers in `params` */
    bool is_body_changed;   /* for a response: `response_body` replaces the site's */
    struct bytes response_body;
};

/* Each function is optional, and gets the row's object as `user`. A handler that is given a paused
 * request has to settle it exactly once, now or later. */
struct request_handler {
    /* Pausing slows a request. So unless some handler says yes here, the browser pauses only the
     * kinds of request that can have a body. */
    bool (*needs_every_request)(void *user);
    /* Those whose URL holds one of the keys of this object are paused too. It stays the handler's.
     */
    json_t *(*url_clues)(void *user);
    void (*on_request)(void *user, struct paused_request *paused);
    void (*on_response)(void *user, struct paused_request *paused);
};

struct request_row {
    const struct request_handler *handler;
    void *user;
};

struct request_refusal {
    /* For the request's entry. Without a verdict, the handler has logged the refusal itself. */
    const char *verdict, *rule;
    const char *reason;
    bool shows_page; /* a navigation gets a page with the reason, instead of failing */
};

struct interceptor_events {
    void (*on_refused)(void *user, const struct paused_request *paused,
                       const struct request_refusal *refusal);
    /* A site asks for a password. `params` are Fetch.authRequired's. */
    void (*on_challenge)(void *user, const json_t *params);
};

struct interceptor *interceptor_new(struct session *session);
void interceptor_set_handlers(struct interceptor *interceptor, const struct request_row *rows,
                              size_t count); /* copies them */
void interceptor_subscribe(struct interceptor *interceptor, const struct interceptor_events *events,
                           void *user);

/* A worker that starts before any interceptor exists stays outside those that come later. So call
 * this before an extension is loaded. It pauses nothing yet. */
void interceptor_prepare(struct interceptor *interceptor);
/* Puts the handlers in force. `on_reply` is as for cdp_call. */
void interceptor_enable(struct interceptor *interceptor, cdp_reply_fn *on_reply, void *user);
/* While it takes them, one subscriber has to answer each challenge. Without `name`, it declines. */
void interceptor_take_challenges(struct interceptor *interceptor, bool takes);
void interceptor_answer_challenge(struct interceptor *interceptor, const char *request,
                                  const char *name, const char *password);
/* Cuts one of the host's own tabs off from the network and from the handlers: each of its requests
 * gets an empty page. It replaces any earlier such tab. The result is as for cdp_call. */
bool interceptor_isolate_tab(struct interceptor *interceptor, const char *cdp_session,
                             cdp_reply_fn *on_reply, void *user);

/* Whether requests of this type of Network's are paused in every session. */
bool interceptor_pauses_type(const char *type);

/* The request's body, which is decoded on the first call. NULL if it cannot be read. */
struct request_body *paused_request_body(struct paused_request *paused, struct error *err);
/* Fills `response_body`, which the browser is asked for only once. Chromium hands a body over only
 * when it is whole. `on_read` fires once, perhaps before this returns. */
void paused_request_read_response(struct paused_request *paused,
                                  void (*on_read)(void *user, struct paused_request *paused,
                                                  bool is_whole),
                                  void *user);

/* Chromium drops the requests of a page that has gone without a word, so this asks it about one.
 * `on_known` fires once, perhaps before this returns, and also if the request is settled meanwhile.
 */
typedef void paused_request_probe_fn(void *user, bool is_gone);
void paused_request_probe(struct paused_request *paused, paused_request_probe_fn *on_known,
                          void *user);

/* Each of these settles the request, and the handler must not use it afterwards. */
void paused_request_pass(struct paused_request *paused); /* to the next handler, or on its way */
void paused_request_release(
    struct paused_request *paused); /* on its way, past the later handlers */
void paused_request_refuse(struct paused_request *paused, const struct request_refusal *refusal);
void paused_request_fail(struct paused_request *paused); /* without an entry or a reason */
/* Answers it with Fetch.fulfillRequest. Takes `response`, which is that command's parameters. */
void paused_request_fulfill(struct paused_request *paused, json_t *response);
