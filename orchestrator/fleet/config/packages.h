/* The extensions' packages: extensions/SHA256 in the bucket, and in the data folder a checked copy
 * of each that is in use. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "orchestrator/fleet/nodes/node.h"

#define PACKAGES_MAX_SENDING 8

/* Keeps its arguments. `on_fetched` fires after each attempt to fetch what is missing. */
struct packages *packages_new(const struct node *node, void (*on_fetched)(void *user), void *user);

/* Keeps `wanted`, the "packages" of settings.json. Fetches what is missing, and removes the rest.
 */
void packages_want(struct packages *packages, json_t *wanted);
bool packages_are_coming(const struct packages *packages); /* and not failing */
/* Whether this node has the package. `name` is the extension's, for the message. */
bool packages_check(const struct packages *packages, const char *name, const char *sha256,
                    struct error *err);

/* Sends `fd`, which must stay open until `on_sent`. The result is what bucket_put_file says. */
void packages_send(struct packages *packages, int fd, const char *sha256, result_fn *on_sent,
                   void *user);
/* The same for a caller that may block. */
json_t *packages_put(const struct node *node, int fd, const char *sha256, struct error *err);
