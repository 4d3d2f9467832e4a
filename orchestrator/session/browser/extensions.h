/* The identity's extensions in the browser. Clients can reach only those that an admin has
 * installed to be driven. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/browser/tabs.h"

struct extensions;
extern const struct part extensions_part;
extern const struct command_handler extensions_commands;

struct extensions *extensions_new(struct session *session, struct tabs *tabs,
                                  struct interceptor *interceptor);

/* Unpacks the plan's extensions, and returns the folder that holds them; NULL on failure. */
const char *extensions_unpack(struct extensions *extensions, struct error *err);
int extensions_folder_fd(const struct extensions *extensions); /* -1 if there is no such folder */
void extensions_remove_files(struct extensions *extensions);   /* once the browser has gone */

/* The launch waits until each extension is loaded and its worker runs. */
void extensions_load(struct extensions *extensions);
json_t *extensions_for_log(const struct extensions *extensions); /* NULL if there are none */

bool extensions_any_driven(const struct extensions *extensions);
/* The name of the driven extension that has this URL or origin, or NULL. */
const char *extensions_driven_at(const struct extensions *extensions, struct span url);
