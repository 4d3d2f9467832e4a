#include "recorder/evidence/report_page.h"

#include "base/memory.h"
#include "base/text.h"
#include "recorder/log/narrate.h"

#define VALUE_LIMIT (16 * KIB)
#define ONE_LINE_LIMIT 200

static bool add_text(struct bytes *out, struct span text, struct error *err) {
    AUTO_BYTES struct bytes shown = {.limit = out->limit};
    return text_add_shown(&shown, text, err) && text_add_html(out, bytes_span(&shown), err);
}

static bool add_value(struct bytes *out, struct span text, struct error *err) {
    json_auto_t *cut = json_clean_span(text, VALUE_LIMIT);
    return bytes_add(out, SPAN("<bdi>"), err) && add_text(out, json_span(cut), err) &&
           bytes_add(out, SPAN("</bdi>"), err);
}

static bool add_value_in_line(struct bytes *out, struct span text, struct error *err) {
    json_auto_t *cut = json_clean_span(text, ONE_LINE_LIMIT);
    AUTO_BYTES struct bytes shown = {.limit = VALUE_LIMIT};
    bool ok = text_add_shown(&shown, json_span(cut), err) && bytes_add(out, SPAN("<bdi>"), err);
    for (struct span rest = bytes_span(&shown); ok && rest.data;) {
        ok = text_add_html(out, span_cut(&rest, '\n'), err);
        ok = ok && bytes_add(out, span_of(rest.data ? "&crarr;" : "</bdi>"), err);
    }
    return ok;
}

static narrate_add_fn *value_writer(const struct report_page *page) {
    return page->is_one_line ? add_value_in_line : add_value;
}

void report_page_add(struct report_page *page, const char *html) {
    bytes_add(page->out, span_of(html), &page->err);
}

void report_page_fill(struct report_page *page, const char *template, const json_t *values) {
    narrate_fill(page->out, template, values, value_writer(page), &page->err);
}

void report_page_add_sentence(struct report_page *page, const json_t *entry) {
    narrate_add(page->out, entry, value_writer(page), &page->err);
}

void report_page_add_text(struct report_page *page, struct span text) {
    add_text(page->out, text, &page->err);
}
