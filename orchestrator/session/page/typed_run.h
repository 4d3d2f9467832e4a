/* The run of keys that was last typed into one field, whole, although the log may split it into
 * several entries. A page may put each key into a URL or a title at once, so the run is masked as
 * it grows and not only when its entry is written. */
#pragma once
#include "orchestrator/session/core/masking.h"

#define TYPED_RUN_NAME_SIZE 160
#define TYPED_RUN_LIMIT ((size_t)16 << 10)

struct typed_run {
    struct masking *masking;
    char name[TYPED_RUN_NAME_SIZE];
    struct bytes text;
    size_t logged_len;  /* how much of the text is in entries already */
    size_t card_starts; /* how many the masking has for the number that is being typed */
};

void typed_run_init(struct typed_run *run, struct masking *masking);
void typed_run_clear(struct typed_run *run);

/* Adds the text of a "typed" report. Another name begins a new run. */
void typed_run_extend(struct typed_run *run, const char *name, const json_t *report);
/* The digits that were being typed did not become a card's number, and are no longer masked. */
void typed_run_drop_card_starts(struct typed_run *run);

/* A copy of `text` in which a mark stands for each piece of a card's number that the entry has only
 * in part. `continues`: it follows what `run` has logged. `is_finished`: nothing more follows it.
 * The caller frees the copy. */
char *typed_run_hide_card_parts(const struct typed_run *run, struct span text, bool continues,
                                bool is_finished);
