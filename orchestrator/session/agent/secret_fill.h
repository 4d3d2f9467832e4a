/* Vitrine.fillSecret: types a secret into the focused field of a tab, if that field's frame is at
 * one of the secret's origins. */
#pragma once
#include "orchestrator/session/browser/tabs.h"

struct secret_fill;
extern const struct part secret_fill_part;
extern const struct command_handler secret_fill_commands;

struct secret_fill *secret_fill_new(struct session *session, const struct tabs *tabs);
