/* A session that only reads its profile can still make a site replace a stored login, after which
 * the stored one is dead. This tells the server of each such cookie, and server/renewals.h decides.
 * The note is {"type": "rotated", "cookies": [{"before", "after"}], "expected"}. */
#pragma once
#include "orchestrator/session/session.h"

struct rotation *rotation_new(struct session *session);
void rotation_free(struct rotation *rotation);

void rotation_watch(struct rotation *rotation, const json_t *stored); /* by identity */
bool rotation_is_expected(const struct rotation *rotation); /* one is a remember-me token */
void rotation_note(struct rotation *rotation, const char *identity, json_t *cookie); /* by a site */
void rotation_report(struct rotation *rotation); /* what is new, if the server is there */
