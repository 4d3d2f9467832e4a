/* Signing in to the console. A sign-in is a signed token that stands for a key, so any node can
 * check it, and nothing is stored until its holder signs out. The token is
 * 1:KEY:ID:UNTIL:ORIGIN:MAC, with the key's name, the time in milliseconds and the origin's
 * SHA-256. The MAC also covers the key's hash. A person's token begins with 2, and has {name,
 * groups} in base64 in the place of KEY. Its MAC covers the provider instead. The role comes from
 * the groups at each request, so a change of the settings counts for those who are signed in.
 *
 * A browser sends a host's cookies to every port of it, and a server there can forge any header. So
 * a token counts only together with a proof: a MAC of it, which the console keeps in storage that
 * other ports cannot read. Addresses end up in logs and histories, so the proof that goes in one is
 * another, which opens only what the console links to. Thread: the event loop. */
#pragma once
#include "orchestrator/server/access/keys.h"

#define SIGN_IN_SECONDS (12 * 3600)

enum proof_use { PROOF_IN_HEADER, PROOF_IN_LINK };

struct sign_in {
    struct principal *principal;
    char id[33];
    int64_t until_ms;
    struct digest origin_hash; /* "" if it signed in without an origin */
};

void sign_in_clear(struct sign_in *sign_in);
#define AUTO_SIGN_IN __attribute__((cleanup(sign_in_clear)))

/* Keeps its arguments. `oidc` is the setting. */
struct sign_ins *sign_ins_new(uv_loop_t *loop, struct config_store *store, struct audit_log *audit,
                              const struct data_folder *data, const struct keys *keys,
                              const json_t *oidc);

/* The same on every node of a fleet, and another for each server or fleet, so that two servers on
 * one host do not sign each other's users out. */
const char *sign_ins_cookie_name(const struct sign_ins *sign_ins);
struct digest sign_ins_proof(const struct sign_ins *sign_ins, enum proof_use use,
                             struct span token);
/* Fails unless the token is this server's, its key is valid, and it has neither lapsed nor ended.
 * Clear `out` afterwards, also after a failure. */
bool sign_ins_open(const struct sign_ins *sign_ins, struct span token, struct sign_in *out,
                   struct error *err);

/* Both end the sign-in of `old_token`, which may be empty, and give a new token as a string.
 * `origin` may be NULL. `person` is from single_sign_on_finish. */
void sign_ins_begin(struct sign_ins *sign_ins, struct principal *asker, const char *origin,
                    struct span old_token, result_fn *on_token, void *user);
void sign_ins_begin_person(struct sign_ins *sign_ins, const json_t *person, const char *origin,
                           struct span old_token, result_fn *on_token, void *user);
void sign_ins_end(struct sign_ins *sign_ins, struct span token, done_fn *on_done, void *user);
