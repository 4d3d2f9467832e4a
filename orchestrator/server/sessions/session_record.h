/* The changes that a session's record goes through, and the endings that the server gives to a
 * session whose host wrote none. An ending is {status, reason, message?, key?}, as in
 * MESSAGE_ENDING, and goes to the sealer. No I/O. */
#pragma once
#include "orchestrator/server/sessions/admission.h"

#define ENDING_LAUNCH_FAILED "launchFailed"
#define ENDING_SERVER_STOPPED "serverStopped"

json_t *session_record_new(const char *id, const struct admitted *admitted); /* lacks "context" */
void session_record_mark_started(json_t *record);
void session_record_mark_sealed(json_t *record, const json_t *sealed); /* from its session.json */
void session_record_mark_seal_failed(json_t *record, const struct error *failure);

json_t *session_ending_failure(const char *reason, const char *message);
json_t *session_ending_crash(void);
json_t *session_ending_at_limit(const struct limits *limits, enum limit limit);
/* Makes `ending` a failure, and adds the sentence `loss` to its message. */
void session_ending_add_loss(json_t *ending, const char *loss);
