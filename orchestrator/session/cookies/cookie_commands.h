/* Runs the commands by which clients read, write and clear cookies, under the rules of
 * cookie_placeholders.h. They run in the order in which they came, and each waits for a reading of
 * the browser's cookies, since a site may just have set one. */
#pragma once
#include "orchestrator/session/cookies/cookie_loader.h"

struct cookie_commands;
extern const struct part cookie_commands_part;
extern const struct command_handler cookie_commands_handler;

struct cookie_commands *cookie_commands_new(struct session *session, struct jar *jar,
                                            struct jar_reader *reader, struct cookie_loader *loader,
                                            struct cookie_placeholders *placeholders);

/* Whether this method lists cookies. Its result has placeholders already, and needs no filter. */
bool cookie_commands_lists(const char *method);
