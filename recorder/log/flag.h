/* A `flag` entry marks a session for a person to look at. No I/O. */
#pragma once
#include "base/json.h"

enum flag_kind { FLAG_RULE, FLAG_DATA_FLOW, FLAG_HIDDEN_TEXT, FLAG_UNUSUAL, FLAG_KINDS };
extern const char *const flag_kind_names[FLAG_KINDS];

#define FLAGS_MAX_OF_KIND 10 /* in one session, since a page can cause any number */
#define FLAG_MESSAGE_LIMIT 600

/* Appends {kind, message, seq, ms} to the array `flags`, as a session's record lists them. */
void flag_add_brief(json_t *flags, const json_t *entry);
