/* Entries of the action log as sentences, for people who have never heard of CDP. No I/O. The
 * sentences hold text from pages: escape them for wherever they go. */
#pragma once
#include "base/json.h"

char *narrate_entry(const json_t *entry); /* the caller frees it */
bool narrate_is_refusal(const json_t *entry);

struct position_text {
    char text[32];
};

struct position_text narrate_position(int64_t ms); /* as 1:05.250, or 2:01:05.250 */
