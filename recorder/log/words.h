/* What a text search finds in an action log, in the form that SQLite's FTS5 indexes. That is one
 * text for each session, with a line for each different sentence. Filler tokens between the lines
 * keep a NEAR query from matching words of different sentences. */
#pragma once
#include "base/json.h"

#define WORDS_TOKENIZER "unicode61 remove_diacritics 2 categories 'L* N* M*' tokenchars '\x1f'"
#define WORDS_HIT_MARK '\x02'
#define WORDS_TEXT_LIMIT ((size_t)4 << 20)

/* Prints {text, moments, isWhole} for the log. `moments` has a line "SEQ MS" for each line of the
 * text. The first of equal sentences stands for all. `request` is unused. Blocks. */
bool words_write(int log_fd, const json_t *request, int out_fd, struct error *err);

/* The FTS5 query for sentences with all the words that a person has typed. No I/O. */
json_t *words_query(struct span typed, struct error *err);

/* {seq, ms, sentence} of the first line that FTS5 has marked with WORDS_HIT_MARK, or NULL. */
json_t *words_first_hit(struct span marked, struct span moments);
