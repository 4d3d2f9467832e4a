/* What a person does to the browser other than through its picture (MESSAGE_STEER): taking control
 * and handing it back, the address bar, tabs, dialogs, prompts and copying. */
#pragma once
#include "orchestrator/session/browser/navigations.h"
#include "orchestrator/session/core/server_channel.h"
#include "orchestrator/session/operator/clipboard.h"
#include "orchestrator/session/operator/operator_input.h"
#include "orchestrator/session/operator/prompts.h"

struct operator_commands;
extern const struct part operator_commands_part;

struct operator_commands *
operator_commands_new(struct session *session, struct server_channel *server, struct tabs *tabs,
                      struct navigations *navigations, const struct dialogs *dialogs,
                      struct takeover *takeover, struct operator_input *input,
                      struct prompts *prompts, struct clipboard *clipboard);
