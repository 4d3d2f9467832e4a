/* Extensions' packages: extensions/SHA256 in the bucket, and a checked copy of each that is in use
 * in the data folder. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define PACKAGES_MAX_SENDING 8

void packages_open(struct fleet *fleet);
/* Keeps `wanted`, the "packages" of settings.json. Fetches what is missing, and removes the rest.
 */
void packages_want(struct fleet *fleet, json_t *wanted);
bool packages_are_coming(const struct fleet *fleet); /* and not failing */
/* Whether this node has the package of that extension, or of each. Both accept a NULL fleet. */
bool packages_check_one(const struct fleet *fleet, const json_t *record, struct error *err);
bool packages_check(const struct fleet *fleet, const json_t *records, struct error *err);

/* Sends `fd`, which must stay open until `on_done`, and then makes the `change` of
 * shared_set_extension, which it takes. */
void packages_install(struct fleet *fleet, int fd, json_t *change,
                      void (*on_done)(void *user, const struct error *failure), void *user);
