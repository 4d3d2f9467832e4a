/* Puts the profile's stored cookies into the browser before the session starts, and logs that. */
#pragma once
#include "orchestrator/session/cookies/cookie_loader.h"

struct cookie_restore;
extern const struct part cookie_restore_part;

struct cookie_restore *cookie_restore_new(struct session *session, struct jar *jar,
                                          struct jar_file *file, struct cookie_loader *loader,
                                          struct remember_me *tokens,
                                          struct login_rotation *rotation);

/* Reads the stored jar. The session's start waits until the browser has its cookies. */
bool cookie_restore_begin(struct cookie_restore *restore, struct error *err);
