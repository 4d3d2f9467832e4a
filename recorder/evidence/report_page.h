/* Writes the report's HTML. These calls are the only way for a value into the page, so that each
 * stays text, and none can reorder the words around it. No I/O. */
#pragma once
#include "base/json.h"

struct report_page {
    struct bytes *out;
    struct error err; /* its kind is set once the page is full */
    bool is_one_line; /* while it is set, values are cut short, and an arrow marks a line break */
};

void report_page_add(struct report_page *page, const char *html);
/* `template` is as for narrate_fill, with its values in elements and not in attributes. */
void report_page_fill(struct report_page *page, const char *template, const json_t *values);
void report_page_add_sentence(struct report_page *page, const json_t *entry);
void report_page_add_text(struct report_page *page, struct span text); /* of any length, bare */
