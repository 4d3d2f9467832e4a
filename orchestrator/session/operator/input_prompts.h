/* The prompts for a file input, and for the pickers of dates, times and colours. */
#pragma once
#include "orchestrator/session/files/attachments.h"
#include "orchestrator/session/operator/prompts.h"

struct input_prompts;
extern const struct part input_prompts_part;

struct input_prompts *input_prompts_new(struct session *session, struct tabs *tabs,
                                        struct observer *observer, struct attachments *attachments,
                                        struct prompts *prompts);
