/* The prompt for a site's HTTP password. Chromium sends that password again with each later
 * request, so this also keeps it out of what clients are told of those. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/operator/prompts.h"

struct password_prompts;
extern const struct part password_prompts_part;
extern const struct command_handler password_prompts_commands;

struct password_prompts *password_prompts_new(struct session *session, struct masking *masking,
                                              const struct tabs *tabs,
                                              struct interceptor *interceptor,
                                              struct prompts *prompts);
