#include "orchestrator/session/network/body_mask.h"

#include "base/mask.h"
#include "base/multipart.h"
#include "base/text.h"
#include "base/url.h"
#include "cdp/scan.h"

#include <sys/param.h>

#define MASK "***"
#define JSON_DEPTH 32

/* Adds as much as fits. False if that was not all. */
static bool add(struct bytes *out, struct span text) {
    struct error full;
    size_t room = out->limit - out->len;
    if (!bytes_append(out, text.data ? text.data : "", MIN(text.len, room), &full))
        return false;
    return text.len <= room;
}

static bool is_sensitive(const struct body_masking *masking, struct span name) {
    char text[256];
    span_copy(name, text, sizeof text);
    for (size_t i = 0; i < masking->words.count; i++) {
        const char *word = masking->words.items[i];
        if (text_equals(word, "*") || strcasestr(text, word))
            return true;
    }
    return name.len && url_names_a_token(name, masking->names);
}

static bool mask_form(struct span rest, const struct body_masking *masking, struct bytes *out) {
    while (rest.data) {
        struct span value = span_cut(&rest, '&');
        struct span name = span_cut(&value, '=');
        if (!add(out, name) || (value.data && !add(out, SPAN("="))))
            return false;
        if (value.len && is_sensitive(masking, name))
            value = SPAN(MASK);
        if (!add(out, value) || (rest.data && !add(out, SPAN("&"))))
            return false;
    }
    return true;
}

/* Copies `rest` as far as each value that it masks inside `container`. */
static bool mask_json(struct span container, int depth, const struct body_masking *masking,
                      struct span *rest, struct bytes *out) {
    for (struct cdp_walk walk = cdp_walk_begin(container); cdp_walk_next(&walk);) {
        char name[256];
        cdp_string(walk.key, name, sizeof name);
        bool nests = walk.value.data[0] == '{' || walk.value.data[0] == '[';
        /* An object is never masked whole, because its own fields say what they are. */
        bool has_objects = nests && span_contains(walk.value, "{");
        if (!has_objects && is_sensitive(masking, span_of(name))) {
            size_t before = (size_t)(walk.value.data - rest->data);
            if (!add(out, (struct span){rest->data, before}) || !add(out, SPAN("\"" MASK "\"")))
                return false;
            *rest = span_from(*rest, before + walk.value.len);
        } else if (nests && (!depth || !mask_json(walk.value, depth - 1, masking, rest, out))) {
            return false;
        }
    }
    return true;
}

static bool add_part(const struct multipart *form, const struct body_masking *masking,
                     struct bytes *out) {
    if (!add(out, form->name))
        return false;
    if (form->filename.data)
        return add(out, SPAN("=(file) ")) && add(out, form->filename);
    return add(out, SPAN("=")) &&
           add(out, is_sensitive(masking, form->name) ? SPAN(MASK) : form->content);
}

/* Each part becomes one line. A file's content is not shown, so then the result is not whole. */
static bool mask_parts(struct multipart *form, const struct body_masking *masking,
                       struct bytes *out) {
    bool has_file = false;
    while (multipart_next(form)) {
        has_file |= form->filename.len > 0;
        if (!add_part(form, masking, out) || !add(out, SPAN("\n")))
            return false;
    }
    return !has_file && form->done;
}

/* Other long numbers stay, since an approver has to see the number of an account. */
static void mask_cards(struct bytes *text) {
    struct span rest = bytes_span(text);
    for (struct span card; (card = mask_find_card(rest)).data;) {
        memset(text->data + (card.data - text->data), '*', card.len - 4);
        rest = span_from(rest, (size_t)(card.data - rest.data) + card.len);
    }
}

bool body_mask(const char *content_type, struct span body, const struct body_masking *masking,
               struct bytes *out) {
    struct multipart form;
    struct error not_multipart;
    struct span start = span_trim(body);
    bool whole;
    if (multipart_begin(&form, content_type, body, &not_multipart))
        whole = mask_parts(&form, masking, out);
    else if (span_starts(start, "{") || span_starts(start, "["))
        whole = mask_json(start, JSON_DEPTH, masking, &body, out) && add(out, body);
    else
        whole = mask_form(body, masking, out);
    mask_cards(out);
    return whole;
}
