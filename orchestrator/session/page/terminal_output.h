/* What a server has lately sent to a terminal, reduced to the characters that it would show. A
 * terminal that draws on a canvas has no text in the page, so this is where its echo is found.
 * No I/O. */
#pragma once
#include "base/bytes.h"

struct terminal_output { /* starts zeroed */
    /* Some protocols put a byte for the kind before each message, so one copy does without it. */
    struct bytes shown[2];
};

/* For one WebSocket message, which may wrap its text in JSON. Past 256 KiB no more is taken. */
void terminal_output_add(struct terminal_output *output, struct span message);
bool terminal_output_has(const struct terminal_output *output, struct span typed);
void terminal_output_clear(struct terminal_output *output);
