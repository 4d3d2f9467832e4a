/* The relay's hooks. Each command of a client is offered to the handlers (core/command_handler.h)
 * for admission, then logged, and then either answered by a handler or forwarded to the browser.
 * What the browser sends back passes the handlers' filters. */
#pragma once
#include "orchestrator/session/agent/command_log.h"
#include "orchestrator/session/cookies/cookie_loader.h"
#include "orchestrator/session/files/downloads.h"
#include "orchestrator/session/storage/context_storage.h"

struct commands;
/* It gives clients their events, which the rows below it never see. */
extern const struct part commands_part;
extern const struct cdp_relay_hooks commands_relay_hooks; /* their `user` is the struct commands */

/* The last four make a client's new browser context ready, and save it before it goes. */
struct commands *commands_new(struct session *session, struct command_log *log,
                              struct downloads *downloads, struct context_storage *storage,
                              struct cookie_loader *cookies, struct jar_reader *jar_reader);
void commands_set_handlers(struct commands *commands, const struct command_row *rows,
                           size_t count); /* copies them */
