/* The folder that the scheduler gives every node, fleet.secrets. It is only read, and its files may
 * be symlinks. Blocks.
 *
 *   server.key   as in a data folder; data_folder.c reads it
 *   admin.key    the first API key
 *   fleet.crt    for a balancer; the nodes derive it from server.key, and do not read it
 *   *.pub        signing keys to trust: signing.pub, and a retired-ID.pub from each rotation */
#pragma once
#include "orchestrator/data/data_folder.h"

#define FLEET_ADMIN_KEY_MIN 32
#define FLEET_ADMIN_KEY_MAX 200

struct fleet_secrets {
    char admin_key[FLEET_ADMIN_KEY_MAX + 1];
    struct trust trust;
};

struct fleet_secrets *fleet_secrets_read(const char *folder, struct error *err); /* free it */
/* Whether they list that public key, which is the text of its file. */
bool fleet_secrets_list(const struct fleet_secrets *secrets, const char *public_key);

/* Both put keys among the data folder's retired ones, where every check finds them. */
bool fleet_secrets_trust(const struct fleet_secrets *secrets, const struct data_folder *data,
                         struct error *err);
bool fleet_secrets_trust_one(const char *public_key, const struct data_folder *data,
                             struct error *err);
