#include "recorder/log/words.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/log/action_log.h"
#include "recorder/log/narrate.h"

#include <unictype.h>

#define NEAR_TOKENS 48 /* the most that may stand between the words that are sought */
#define FILLER " \x1f"
#define GAP '\x1e' /* parts tokens, and is taken out of a sentence again */
#define MAX_QUERY_WORDS 16

/* These scripts put no spaces between words, so each of their characters is a token. */
static bool is_unspaced(uint32_t code) {
    const uc_script_t *script = code < 0xe00 ? NULL : uc_script(code);
    return script && text_has_word("Han Hiragana Katakana Thai Lao Khmer Myanmar", script->name);
}

static bool add_tokens(struct bytes *out, struct span text, struct error *err) {
    bool ok = true;
    for (size_t len; ok && text.len; text = span_from(text, len)) {
        uint32_t code = 0;
        len = text_utf8_next(text, &code) ?: 1;
        if (code < ' ')
            ok = bytes_add(out, SPAN(" "), err);
        else if (is_unspaced(code))
            ok = bytes_format(out, err, "%c%.*s%c", GAP, (int)len, text.data, GAP);
        else
            ok = bytes_append(out, text.data, len, err);
    }
    return ok;
}

struct collection {
    struct bytes text, moments;
    json_t *seen; /* an object whose keys are the sentences */
    bool is_whole;
};

/* Of routine entries, it takes those that name a page, or a call that a page made. */
static bool is_sought(const json_t *entry) {
    const char *type = json_text_or(entry, "type", "");
    if (!narrate_is_routine(entry) || text_has_word("title navigate", type))
        return true;
    return text_equals(type, "request") &&
           text_has_word("Document XHR Fetch", json_text_or(entry, "resource", ""));
}

static bool add_line(struct collection *all, const char *sentence, const json_t *entry) {
    struct error full;
    bool ok = add_tokens(&all->text, span_of(sentence), &full);
    for (int i = 0; ok && i <= NEAR_TOKENS; i++)
        ok = bytes_add(&all->text, SPAN(FILLER), &full);
    return ok && bytes_add(&all->text, SPAN("\n"), &full) &&
           bytes_format(&all->moments, &full, "%lld %lld\n",
                        (long long)json_int_or(entry, "seq", 0), (long long)narrate_moment(entry));
}

static void on_line(void *user, struct span line) {
    struct collection *all = user;
    if (!all->is_whole || action_line_is(line, "cookie"))
        return;
    json_auto_t *entry = json_loadb(line.data, line.len, JSON_ALLOW_NUL, NULL);
    if (!entry || !is_sought(entry))
        return;
    AUTO_FREE char *told = narrate_entry(entry);
    const char *hash = json_text_at(entry, "sha256");
    AUTO_FREE char *sentence =
        hash ? memory_format("%s (SHA-256 %s)", told, hash) : memory_text(told);
    size_t before = all->text.len;
    if (json_object_get(all->seen, sentence))
        return;
    json_object_set_new(all->seen, sentence, json_null());
    all->is_whole = add_line(all, sentence, entry);
    if (!all->is_whole)
        all->text.len = before;
}

bool words_write(int log_fd, const json_t *request, int out_fd, struct error *err) {
    (void)request;
    struct collection all = {
        {.limit = WORDS_TEXT_LIMIT}, {.limit = WORDS_TEXT_LIMIT}, json_object(), true};
    struct action_chain chain;
    action_chain_init(&chain);
    chain.on_line = on_line;
    chain.user = &all;
    bool ok = action_chain_read(&chain, log_fd, err);
    json_auto_t *result =
        json_pack("{s s% s s% sb}", "text", bytes_span(&all.text).data, all.text.len, "moments",
                  bytes_span(&all.moments).data, all.moments.len, "isWhole", all.is_whole);
    AUTO_FREE char *written = json_compact(result);
    action_chain_clear(&chain);
    bytes_clear(&all.text);
    bytes_clear(&all.moments);
    json_decref(all.seen);
    return ok && file_write_all(out_fd, span_of(written), err);
}

static bool has_token(struct span word) {
    uint32_t code = 0;
    for (size_t len; (len = text_utf8_next(word, &code)); word = span_from(word, len))
        if (uc_is_general_category(code, UC_LETTER) || uc_is_general_category(code, UC_NUMBER))
            return true;
    return false;
}

/* Each word goes in quotes, so that nothing in it is an operator. Only a final * is one. */
static bool add_phrase(struct bytes *query, struct span word, struct error *err) {
    bool is_prefix = word.data[word.len - 1] == '*', ok = bytes_add(query, SPAN("\""), err);
    while (ok && word.data)
        ok = add_tokens(query, span_cut(&word, '"'), err) && bytes_add(query, SPAN(" "), err);
    return ok && bytes_add(query, span_of(is_prefix ? "\"* " : "\" "), err);
}

json_t *words_query(struct span typed, struct error *err) {
    AUTO_BYTES struct bytes phrases = {.limit = 16 * KIB};
    size_t count = 0;
    while (typed.data) {
        struct span word = span_cut(&typed, ' ');
        if (!has_token(word))
            continue;
        if (!add_phrase(&phrases, word, err))
            return NULL;
        count++;
    }
    if (count && count <= MAX_QUERY_WORDS)
        return json_sprintf("NEAR(%s, %d)", phrases.data, NEAR_TOKENS);
    error_set(err, ERR_INVALID, "give from 1 to %d words, each with a letter or a digit",
              MAX_QUERY_WORDS);
    return NULL;
}

static json_t *plain_sentence(struct span line) {
    AUTO_FREE char *plain = memory_new(line.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < line.len; i++)
        if ((unsigned char)line.data[i] >= ' ')
            plain[len++] = line.data[i];
    return json_clean_span(span_trim((struct span){plain, len}), 2 * KIB);
}

json_t *words_first_hit(struct span marked, struct span moments) {
    while (marked.data && moments.data) {
        struct span line = span_cut(&marked, '\n'), moment = span_cut(&moments, '\n');
        int64_t seq = 0, ms = 0;
        if (!memchr(line.data, WORDS_HIT_MARK, line.len))
            continue;
        text_to_number(span_cut(&moment, ' '), 0, INT64_MAX / 16, &seq);
        text_to_number(moment, 0, INT64_MAX / 16, &ms);
        return json_pack("{sI sI so}", "seq", (json_int_t)seq, "ms", (json_int_t)ms, "sentence",
                         plain_sentence(line));
    }
    return NULL;
}
