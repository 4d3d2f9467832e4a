/* Decides how long a field has to be covered in pictures, by the same rules that mask its text in
 * the log. The host decides this and not the page's script, so that no secret enters a page's
 * process to be compared there. No I/O. */
#pragma once
#include "orchestrator/session/core/masking.h"

/* Each includes the one before. */
enum field_mark {
    MARK_NONE,
    MARK_WHILE_TYPED,   /* the keys so far may be the start of a secret */
    MARK_WHILE_AWAITED, /* or of a card's number, for whose rest the log waits longer */
    MARK_WHILE_FOCUSED,
    MARK_UNTIL_EMPTY,
};

/* `field` is as documents.js reports it, and `text` is that of one of its parts. */
enum field_mark field_mark_for(const struct masking *masking, const struct secrets *secrets,
                               const json_t *field, json_t *text);
