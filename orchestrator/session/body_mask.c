#include "orchestrator/session/body_mask.h"

#include "base/mask.h"
#include "base/multipart.h"
#include "base/text.h"
#include "base/url.h"
#include "cdp/scan.h"

#define MASK "***"
#define JSON_DEPTH 32

static bool add(struct bytes *out, struct span text) {
    struct error full;
    size_t room = out->limit - out->len;
    return bytes_append(out, text.data ? text.data : "", text.len < room ? text.len : room,
                        &full) &&
           text.len <= room;
}

static bool is_sensitive(const struct body_masking *masking, struct span name) {
    char text[256];
    span_copy(name, text, sizeof text);
    for (size_t i = 0; i < json_array_size(masking->words); i++) {
        const char *word = json_string_value(json_array_get(masking->words, i));
        if (text_equals(word, "*") || strcasestr(text, word))
            return true;
    }
    return name.len && url_names_a_token(name, masking->names);
}

static bool mask_form(struct span rest, const struct body_masking *masking, struct bytes *out) {
    bool ok = true;
    while (ok && rest.data) {
        struct span value = span_cut(&rest, '&'), name = span_cut(&value, '=');
        ok = add(out, name) && add(out, span_of(value.data ? "=" : "")) &&
             add(out, value.len && is_sensitive(masking, name) ? SPAN(MASK) : value) &&
             add(out, span_of(rest.data ? "&" : ""));
    }
    return ok;
}

/* Copies `rest` as far as each value that it masks inside `container`. */
static bool mask_json(struct span container, int depth, const struct body_masking *masking,
                      struct span *rest, struct bytes *out) {
    for (struct cdp_walk walk = cdp_walk_begin(container); cdp_walk_next(&walk);) {
        char name[256];
        bool nests = walk.value.data[0] == '{' || walk.value.data[0] == '[';
        cdp_string(walk.key, name, sizeof name);
        /* An object's own fields say what they are. */
        bool masks =
            !(nests && span_contains(walk.value, "{")) && is_sensitive(masking, span_of(name));
        if (nests && !masks && (!depth || !mask_json(walk.value, depth - 1, masking, rest, out)))
            return false;
        if (!masks)
            continue;
        size_t before = (size_t)(walk.value.data - rest->data);
        if (!add(out, (struct span){rest->data, before}) || !add(out, SPAN("\"" MASK "\"")))
            return false;
        *rest = span_from(*rest, before + walk.value.len);
    }
    return true;
}

/* One line for each part. A file's content is not shown, so the result is not whole. */
static bool mask_parts(struct multipart *form, const struct body_masking *masking,
                       struct bytes *out) {
    bool whole = true;
    while (multipart_next(form)) {
        struct span value = form->filename.data                 ? form->filename
                            : is_sensitive(masking, form->name) ? SPAN(MASK)
                                                                : form->content;
        whole &= !form->filename.len;
        if (!add(out, form->name) || !add(out, span_of(form->filename.data ? "=(file) " : "=")) ||
            !add(out, value) || !add(out, SPAN("\n")))
            return false;
    }
    return whole && form->done;
}

/* Only what is a card's number, since an approver has to see the number of an account. */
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
