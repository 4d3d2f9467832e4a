/* Masks a session's content. Known values go from everything. What was sent also loses the values
 * of parameters like `password`, card numbers, and whatever looks like a token. */
#pragma once
#include "base/json.h"
#include "recorder/masking/known_values.h"

/* Masked text that was typed key by key. A page may send each key on its own. */
struct keystrokes {
    json_t *text;
    int64_t from_ms, until_ms;
};

struct masker {
    struct known_values *known;
    json_t *names; /* of further parameters to mask */
    json_t *words; /* parts of such names; "*" stands for all */
    struct keystrokes *keystrokes;
    size_t keystroke_count;
};

void masker_init(struct masker *masker);
void masker_clear(struct masker *masker);
#define AUTO_MASKER __attribute__((cleanup(masker_clear)))

struct sent_text {
    struct span text;
    const char *content_type; /* may be NULL */
    int64_t time_ms;
    bool is_query; /* of a URL */
};

/* A credential that was sent may have come in a response, or may stand in a script. So these make
 * it a known value. Call them before known_values_finish. */
void masker_learn_sent(struct masker *masker, const struct sent_text *sent);
void masker_learn_header(struct masker *masker, const char *name, const char *value);
/* A value that could be an ordinary word is left out, because masking it would wreck pages. */
void masker_learn_cookie(struct masker *masker, struct span value);

void masker_find_known(const struct masker *masker, struct span text, struct marked_ranges *out);

/* Each of these appends the masked text. */
bool masker_add_received(const struct masker *masker, struct span text, struct bytes *out,
                         struct error *err);
bool masker_add_sent(const struct masker *masker, const struct sent_text *sent, struct bytes *out,
                     struct error *err);

/* Each returns a new string. */
json_t *masker_url(const struct masker *masker, struct span url, int64_t time_ms);
json_t *masker_header(const struct masker *masker, const char *name, struct span value,
                      bool is_sent);

bool masker_is_binary(struct span text);
