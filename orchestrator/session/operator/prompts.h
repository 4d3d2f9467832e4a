/* What a browser would ask the person in control outside the page, and so outside the picture: a
 * file, a date, a password. The console shows it instead. At most one prompt is open. It is
 * cancelled when control changes hands or its tab leaves the page. */
#pragma once
#include "orchestrator/session/operator/takeover.h"

struct prompts;
extern const struct part prompts_part;

/* Both are optional, and get the prompt's `user` and `kept`. */
struct prompt_handler {
    /* `message` is the holder's MESSAGE_STEER. After a failure the prompt stays open. */
    bool (*answer)(void *user, const json_t *kept, json_t *message, struct error *err);
    void (*cancel)(void *user, const json_t *kept);
};

struct prompt {
    const struct prompt_handler *handler;
    void *user;
    json_t *shown; /* {kind, tab, ...}, as docs/api.md describes it */
    json_t *kept;  /* for the handler alone; may be NULL */
};

struct prompts *prompts_new(struct session *session, struct tabs *tabs, struct takeover *takeover);

/* Takes the prompt's JSON, and cancels an earlier prompt. Call it only while a person has control.
 */
void prompts_open(struct prompts *prompts, struct prompt prompt);
json_t *prompts_describe(const struct prompts *prompts); /* borrowed; NULL if none is open */
bool prompts_answer(struct prompts *prompts, json_t *message, struct error *err);
