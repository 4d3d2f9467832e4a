/* A secret's way out. Its placeholder becomes the value in a request, or in a client's answer to an
 * HTTP challenge, and each use is logged. */
#pragma once
#include "orchestrator/session/browser/refusals.h"
#include "orchestrator/session/files/attachments.h"

struct secret_injection;
extern const struct part secret_injection_part;
extern const struct request_handler secret_injection_requests;
extern const struct command_handler secret_injection_commands;

struct secret_injection *secret_injection_new(struct session *session,
                                              const struct attachments *attachments,
                                              struct refusals *refusals);
