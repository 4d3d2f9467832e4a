/* Does one recorded click, key, choice or piece of typing again, if its element is ready. */
#pragma once
#include "orchestrator/session/page/observer.h"

struct step_input {
    struct session *session;
    const struct tabs *tabs;
    const struct observer *observer;
    const json_t *step;
    size_t replies_owed; /* ask again only once this is 0 */
    bool is_found, is_done;
};

/* Asks each frame of the step's tab. With `is_lenient`, a covered element will do too, and so will
 * one whose name has other numbers in it. */
void step_input_try(struct step_input *input, bool is_lenient);
