/* A session that only reads its profile can still make a site replace a stored login cookie, after
 * which the stored one is dead. This tells the server of each such cookie by MESSAGE_ROTATED, and
 * the server decides whether to renew the profile. */
#pragma once
#include "orchestrator/session/core/server_channel.h"

struct login_rotation;
extern const struct part login_rotation_part;

struct login_rotation *login_rotation_new(struct server_channel *server);

/* `stored` has the profile's cookies by their identities. */
void login_rotation_watch(struct login_rotation *rotation, json_t *stored);
/* Whether one of those is a remember-me token, which the site is likely to replace. */
bool login_rotation_is_expected(const struct login_rotation *rotation);
/* A site has set this cookie. */
void login_rotation_note(struct login_rotation *rotation, const char *identity, json_t *cookie);
/* Sends what is new, if the server is connected. */
void login_rotation_report(struct login_rotation *rotation);
