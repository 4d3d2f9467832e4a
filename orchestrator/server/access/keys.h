/* API keys. The catalog holds only their SHA-256, which is enough for 192 random bits. server->keys
 * maps each valid hash to {hash, name, role, identities}. */
#pragma once
#include "orchestrator/server/server.h"

enum role { ROLE_AGENT = 1, ROLE_OPERATOR = 2, ROLE_AUDITOR = 4, ROLE_ADMIN = 8 };

struct key_text {
    char text[56];
};

#define KEY_TEMPORARY_NAME "quickstart"

extern const char *const key_role_names[];

static inline struct key_text keys_generate(void) {
    struct key_text key = {"vk_"};
    crypto_random_hex(key.text + 3, 48);
    return key;
}

/* Also makes admin.key if it is missing, which replaces the admin key before it. */
bool keys_load(struct server *server, struct error *err);
/* In a fleet: the admin key alone, which is copied to admin.key for the command line. */
bool keys_load_given(struct server *server, const char *admin_key, struct error *err);
/* An agent key for the default identity, which is never stored. */
struct key_text keys_make_temporary(struct server *server);

/* The two halves of revoking: no request passes with it, and what it began ends. */
void keys_withdraw(struct server *server, const char *hash);
void keys_end_sessions(struct server *server, const char *name, const char *by);

bool keys_is_own_name(const char *name); /* of a key that the server itself provides */
bool keys_name_taken(const char *name, struct error *err); /* returns false */
bool keys_not_found(struct error *err);                    /* likewise */

json_t *keys_find(const struct server *server, const char *text); /* borrowed; NULL if not valid */
enum role key_role(const json_t *key);                            /* 0 once it is revoked */
const char *key_name(const json_t *key);
bool key_opens(const json_t *key, const char *identity);
