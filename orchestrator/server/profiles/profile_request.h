/* A starting session's wait for its profile. Each attempt to start makes these calls in order:
 *
 *   profile_request_waits       true: stop until `on_retry`
 *   profile_request_check_free  false: refuse the session
 *   profile_request_is_ready    false: call profile_request_acquire, and stop until `on_retry`
 *
 * In the turn in which all three pass, the session may call checkout_open and session_profile_new,
 * and only then frees the request. A session that queues keeps it, and makes a new attempt later.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/profiles/profiles.h"

struct profile_request;

/* The deadlines count from this call. `on_retry` fires once for each stop. With a failure the
 * session is refused, and without one it makes a new attempt. */
struct profile_request *profile_request_new(struct profiles *profiles, done_fn *on_retry,
                                            void *user);
/* Accepts NULL. Not between profile_request_acquire and its `on_retry`. */
void profile_request_free(struct profile_request *request);

/* Names the profile of this attempt. True if something on this server is about to change it or to
 * let go of it: an edit, a renewed token, or a writer that is closing. */
bool profile_request_waits(struct profile_request *request, const char *identity,
                           const char *context, bool writes);
/* Fails with ERR_CONFLICT if the session is to write, and another on this server does. */
bool profile_request_check_free(const struct profile_request *request, struct error *err);
bool profile_request_is_ready(const struct profile_request *request);
void profile_request_acquire(struct profile_request *request);
