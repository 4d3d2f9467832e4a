/* Brings the changes in each browser context to the jar. Chromium does not report changes to its
 * cookies, so the reader lists them: soon after any activity, and regularly in a session that
 * writes its profile. Each reading logs what has changed, and saves the jar. */
#pragma once
#include "orchestrator/session/cookies/cookie_placeholders.h"
#include "orchestrator/session/cookies/jar_file.h"
#include "orchestrator/session/cookies/login_rotation.h"
#include "orchestrator/session/cookies/remember_me.h"
#include "orchestrator/session/core/command_handler.h"

struct jar_reader;
extern const struct part jar_reader_part;
extern const struct command_handler jar_reader_commands;

struct jar_reader *jar_reader_new(struct session *session, struct jar *jar, struct jar_file *file,
                                  struct cookie_placeholders *placeholders,
                                  struct remember_me *tokens, struct login_rotation *rotation);

/* Reads one context now, or every context if `context` is NULL. `on_read` may be NULL. It fires
 * once, also if the browser has gone, and perhaps before this returns. */
void jar_reader_read(struct jar_reader *reader, const char *context,
                     void (*on_read)(void *user, const struct error *failure), void *user);
