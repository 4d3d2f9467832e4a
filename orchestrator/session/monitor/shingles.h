/* Cuts text into short overlapping pieces, and hashes each. Only letters and digits count, in any
 * case, so a piece is the same however the text is spaced or punctuated. No I/O. */
#pragma once
#include "base/bytes.h"

#include <stdint.h>

#define SHINGLE_LENGTH 20
#define SHINGLE_SHORTEST_IDENTIFIER 6

enum shingle_choice {
    /* The pieces that start with a word, and shorter text that looks like an identifier: a code, an
     * account number, an e-mail address. */
    SHINGLES_TO_KEEP,
    /* The pieces that start with a word, and each shorter run of words. */
    SHINGLES_OF_WORDS,
    /* The same, and the pieces that start anywhere else. */
    SHINGLES_TO_FIND,
};

typedef void shingle_fn(void *user, uint64_t hash, struct span piece);

/* `key` makes the hashes unpredictable to a page. */
void shingles_each(struct span text, enum shingle_choice choice, uint64_t key, shingle_fn *visit,
                   void *user);
