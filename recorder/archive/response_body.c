#include "recorder/archive/response_body.h"

#include "base/memory.h"
#include "base/text.h"

#define WINDOW (2 * MIB)
#define OVERLAP (64 * KIB) /* more than any value takes in any encoding */

/* Masks the window and empties it. Unless it is the last, its end stays for the next one. */
static bool pass_on(const struct masker *masker, struct bytes *window, bool is_last,
                    const char *cut, struct payload *out, struct error *err) {
    AUTO_RANGES struct marked_ranges ranges = {0};
    AUTO_BYTES struct bytes masked = {.limit = 16 * window->len + KIB};
    struct span text = bytes_span(window);
    masker_find_known(masker, text, &ranges);
    marks_merge(&ranges);
    if (!is_last) {
        text.len -= OVERLAP;
        while (ranges.count && ranges.items[ranges.count - 1].start >= text.len)
            ranges.count--;
        if (ranges.count && ranges.items[ranges.count - 1].end > text.len)
            text.len = ranges.items[ranges.count - 1].end;
    }
    if (!marks_apply(text, &ranges, masker_is_binary(text), &masked, err))
        return false;
    archive_trim(&masked, cut);
    bytes_consume(window, text.len);
    return payload_add(out, bytes_span(&masked), err);
}

/* A page that never reads a body, or that goes away, leaves the browser without an end to report.
 */
static bool has_stated_length(const struct spool_leg *leg, int64_t size) {
    const json_t *headers = json_at(leg->response, "headers");
    int64_t status = json_int_or(leg->response, "status", 0), stated = -1;
    bool is_redirect = status / 100 == 3 && headers_find(headers, "location");
    if (is_redirect || status == 101 || status == 204 || status == 304 ||
        text_has_word("HEAD OPTIONS", json_text_or(leg->request, "method", "")))
        return true;
    text_to_number(span_of(headers_find(headers, "content-length")), 0, INT64_MAX, &stated);
    return stated == size && !headers_find(headers, "content-encoding");
}

bool response_body_mask(const struct archive_writer *writer, const struct spool_leg *leg,
                        struct payload *out, const char **cut, struct error *err) {
    AUTO_BYTES struct bytes window = {.limit = SIZE_MAX / 32};
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    int64_t size = 0;
    for (size_t i = 0; i < leg->data.count; i++) {
        if (!spool_read(&writer->spool, leg->data.items[i], &record, err) ||
            !bytes_add(&window, record.payload, err))
            return false;
        size += (int64_t)record.payload.len;
        if (window.len > WINDOW && !pass_on(&writer->masker, &window, false, NULL, out, err))
            return false;
    }
    *cut = json_text_at(leg->end, "cut");
    if (!leg->end)
        *cut = writer->index.is_full ? SPOOL_CUT_ARCHIVE : SPOOL_CUT_OPEN;
    if (has_stated_length(leg, size))
        *cut = NULL;
    return pass_on(&writer->masker, &window, true, *cut, out, err);
}
