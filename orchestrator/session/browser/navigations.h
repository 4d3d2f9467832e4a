/* Logs where each tab and frame goes, and whether the page went there by itself or was sent. It
 * also closes the browser's own pages, should a tab ever reach one. */
#pragma once
#include "orchestrator/session/browser/extensions.h"

struct navigations;
extern const struct part navigations_part;
extern const struct command_handler navigations_commands;

struct navigations *navigations_new(struct session *session, struct tabs *tabs,
                                    const struct extensions *extensions);

/* The target's next navigation is a client's or a person's, and not the page's own. */
void navigations_expect(struct navigations *navigations, const struct target *target);
