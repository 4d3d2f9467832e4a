#include "orchestrator/session/page/typed_run.h"

#include "base/mask.h"
#include "base/memory.h"
#include "base/text.h"

#define ISSUER_DIGITS 6 /* these name only the issuer of a card, and may be logged */
#define LONGEST_CARD_TEXT 24

void typed_run_init(struct typed_run *run, struct masking *masking) {
    *run = (struct typed_run){.masking = masking, .text.limit = TYPED_RUN_LIMIT};
}

void typed_run_clear(struct typed_run *run) {
    bytes_clear(&run->text);
}

static size_t count_digits(struct span text) {
    size_t digits = 0;
    for (size_t i = 0; i < text.len; i++)
        digits += text.data[i] >= '0' && text.data[i] <= '9';
    return digits;
}

void typed_run_drop_card_starts(struct typed_run *run) {
    masking_drop_card_starts(run->masking, run->card_starts);
    run->card_starts = 0;
}

static bool ends_in_card(struct span text) {
    struct span end =
        span_from(text, text.len > LONGEST_CARD_TEXT ? text.len - LONGEST_CARD_TEXT : 0);
    struct span card = mask_find_card(end);
    return card.data && card.data + card.len == text.data + text.len;
}

static void follow_number(struct typed_run *run, struct span added) {
    struct span text = bytes_span(&run->text);
    struct span start = mask_find_card_start(text);
    if (ends_in_card(text)) {
        run->card_starts = 0; /* they were a card's, so they stay masked */
    } else if (!start.data) {
        typed_run_drop_card_starts(run);
    } else if (count_digits(start) > ISSUER_DIGITS && added.len == 1) {
        masking_add_card_start(run->masking, start);
        run->card_starts++;
    }
}

void typed_run_extend(struct typed_run *run, const char *name, const json_t *report) {
    if (!text_equals(name, run->name)) {
        TEXT_SET(run->name, name);
        bytes_clear(&run->text);
        run->logged_len = 0;
        typed_run_drop_card_starts(run);
    }
    bool is_sensitive = masking_reason(run->masking, report) != NULL;
    /* A field without a name is merely not known to be harmless, so its text is masked only in its
     * own entry. */
    bool is_masked_everywhere =
        is_sensitive && !text_equals(json_text_at(report, "sensitive"), "unnamed");
    if (is_masked_everywhere)
        masking_remove(run->masking, bytes_span(&run->text).data);
    struct span added = json_span(json_at(report, "text"));
    struct error full;
    bytes_add(&run->text, added, &full);
    if (is_sensitive)
        masking_add(run->masking, report, is_masked_everywhere ? bytes_span(&run->text).data : "");
    follow_number(run, added);
}

/* How much of the start of `text` is the rest of a card's number that an earlier entry began. */
static size_t card_rest_length(const struct typed_run *run, struct span text) {
    struct span logged = {bytes_span(&run->text).data, run->logged_len};
    if (!mask_find_card_start(logged).data)
        return 0;
    size_t len = 0;
    while (len < text.len && strchr("0123456789 -", text.data[len]))
        len++;
    return count_digits((struct span){text.data, len}) ? len : 0;
}

char *typed_run_hide_card_parts(const struct typed_run *run, struct span text, bool continues,
                                bool is_finished) {
    size_t skipped = continues ? card_rest_length(run, text) : 0;
    text = span_from(text, skipped);
    struct span start = is_finished ? (struct span){0} : mask_find_card_start(text);
    bool is_cut = count_digits(start) > ISSUER_DIGITS;
    if (is_cut)
        text.len = (size_t)(start.data - text.data);
    return memory_format("%s%.*s%s", skipped ? MASKING_CARD_PART : "", (int)text.len, text.data,
                         is_cut ? MASKING_CARD_PART : "");
}
