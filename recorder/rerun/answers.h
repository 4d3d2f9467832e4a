/* Chooses the recorded exchange that answers each request of a re-run. The closest one wins, and
 * equal ones are used in their order. Reads from the archive. */
#pragma once
#include "recorder/archive/archive_reader.h"
#include "recorder/rerun/comparison.h"

struct answers;
struct answers *answers_new(const struct archive_contents *archive); /* keeps it */
void answers_free(struct answers *answers);                          /* accepts NULL */

struct live_request {
    const char *method;
    struct span url, body;
};

struct answer {
    const struct archive_exchange *exchange; /* NULL if there is none */
    enum likeness likeness;
    bool is_repeat;   /* every such exchange has been used */
    json_t *recorded; /* if the bodies differ, the recorded one from that place on, in brief */
};

/* Marks the exchange as used. */
struct answer answers_choose(struct answers *answers, const struct live_request *request);
void answer_clear(struct answer *answer);
#define AUTO_ANSWER __attribute__((cleanup(answer_clear)))

/* Appends a recorded body, with the ids of this run in it. */
bool answers_read_body(struct answers *answers, const struct archive_body *body, struct bytes *out,
                       struct error *err);
json_t *answers_fill_text(struct answers *answers,
                          const char *text); /* the same, as a new string */
bool answers_is_same_url(const struct answers *answers, const char *recorded, const char *live);
/* Compares a message with a recorded one, and with `learns` remembers its ids. */
enum likeness answers_compare(struct answers *answers, const struct archive_body *recorded,
                              struct span live, bool learns);

/* A milestone is a write that happened only once or twice, and so was no routine saving of state.
 * This gives the first one after `position` that the re-run has not made, or NULL. */
const struct archive_exchange *answers_next_milestone(const struct answers *answers,
                                                      int64_t position);
bool answers_is_milestone(const struct answers *answers, const struct archive_exchange *exchange);
