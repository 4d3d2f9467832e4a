#include "recorder/evidence/index_page.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/report_page.h"
#include "recorder/log/narrate.h"

EMBED_TEXT(index_style, "recorder/evidence/report.css");

static void add_query(struct report_page *page, json_t *query) {
    const char *name;
    json_t *value;
    report_page_add(page, json_object_size(query)
                              ? "<p>The exporter gave this search as the source of the list:<ul>"
                              : "<p>The exporter chose these sessions one by one.<ul>");
    json_object_foreach (query, name, value) {
        json_auto_t *pair = json_pack("{ss sO}", "name", name, "value", value);
        report_page_fill(page, "<li>{name}: <b>{value}</b>", pair);
    }
    report_page_add(page, "</ul>\n");
}

static void add_row(struct report_page *page, json_t *record) {
    json_auto_t *values = json_copy(record);
    json_put(values, "ending", json_string(narrate_ending(json_text_or(record, "endReason", ""))));
    json_put(values, "length",
             json_string(narrate_position(json_int_or(record, "usage.durationMs", 0)).text));
    json_put(values, "flagCount",
             json_integer((json_int_t)json_array_size(json_at(record, "flags"))));
    report_page_add(page, "<tr><td><a href=\"./");
    report_page_add_text(page, json_span(json_at(record, "id")));
    report_page_fill(page,
                     "/" BAG_REPORT "\">{id}</a><td>{createdAt}<td>{length}<td>{identity}<td>{key}"
                     "<td>{ending}<td>{usage.refusals}<td>{flagCount}[ ({review.verdict})]\n",
                     values);
}

bool index_page_write(const json_t *index, const json_t *records, struct bytes *out,
                      struct error *err) {
    struct report_page page = {.out = out, .is_one_line = true};
    json_auto_t *values = json_copy((json_t *)index);
    json_put(values, "count", json_integer((json_int_t)json_array_size(records)));
    report_page_add(&page,
                    "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport "
                    "content='width=device-width'>\n<meta http-equiv=Content-Security-Policy "
                    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                    "<title>Exported sessions</title><style>");
    report_page_add(&page, index_style);
    report_page_add(&page, "td{white-space:nowrap}</style>\n");
    report_page_fill(
        &page,
        "<h1>{count} exported sessions</h1><p>Exported by <b>{exportedBy}</b> at {exportedAt}.\n",
        values);
    add_query(&page, json_at(index, "query"));
    report_page_add(&page, "<div style='overflow-x:auto'><table><tr><th>Session<th>Started "
                           "(UTC)<th>Length<th>Identity<th>Key"
                           "<th>Ending<th>Refusals<th>Flags\n");
    for (size_t i = 0; i < json_array_size(records); i++)
        add_row(&page, json_array_get(records, i));
    report_page_add(
        &page,
        "</table></div><p>The signed file " BAG_INDEX " holds the hash of this page, and of each "
        "session's seal. A page cannot vouch for itself, so check the whole ZIP file with "
        "<code>vitrine verify</code>, or with a copy of <code>verify.html</code> that did not come "
        "with it.\n");
    if (page.err.kind)
        *err = page.err;
    return !page.err.kind;
}
