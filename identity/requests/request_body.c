#include "identity/requests/request_body.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"

#include <strings.h>

const char *request_header(const json_t *request, const char *name) {
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(request, "headers"), key, value)
        if (strcasecmp(key, name) == 0)
            return json_string_value(value);
    return NULL;
}

json_t *request_header_list(json_t *headers) {
    json_t *list = json_array(), *value;
    const char *name;
    json_object_foreach (headers, name, value)
        if (strcasecmp(name, "cookie") != 0) /* the network stack adds its own */
            json_array_append_new(list, json_pack("{ss sO}", "name", name, "value", value));
    return list;
}

struct span media_type(struct span content_type) {
    return span_trim(span_cut(&content_type, ';'));
}

bool media_type_ends(struct span content_type, const char *suffix) {
    struct span media = media_type(content_type);
    return media.len >= strlen(suffix) &&
           span_equals_nocase(span_from(media, media.len - strlen(suffix)), suffix);
}

/* It looks only at the start, because lenient servers take "application/x-www-form-urlencoded,x".
 */
static enum body_kind kind_of(const char *type) {
    static const char form[] = "application/x-www-form-urlencoded", multipart[] = "multipart/";
    if (strncasecmp(type, form, strlen(form)) == 0)
        return BODY_FORM;
    if (strncasecmp(type, multipart, strlen(multipart)) == 0)
        return BODY_MULTIPART;
    if (media_type_ends(span_of(type), "json"))
        return BODY_JSON;
    return *type ? BODY_OTHER : BODY_UNTYPED;
}

static bool has_unusual_charset(const char *type) {
    static const char *const usual[] = {"utf-8", "utf8", "us-ascii", "iso-8859-", "windows-125"};
    for (const char *at = type; (at = strcasestr(at, "charset"));) {
        at += strlen("charset");
        at += strspn(at, " =\"");
        size_t i = 0;
        while (i < COUNT(usual) && strncasecmp(at, usual[i], strlen(usual[i])) != 0)
            i++;
        if (i == COUNT(usual))
            return true;
    }
    return false;
}

bool request_body_read(const json_t *request, struct request_body *body, struct error *err) {
    const char *type = request_header(request, "content-type");
    size_t index;
    json_t *entry, *entries = json_object_get(request, "postDataEntries");
    *body = (struct request_body){.type = type ? type : "", .bytes.limit = REQUEST_BODY_LIMIT};
    body->kind = kind_of(body->type);
    body->is_encoded =
        request_header(request, "content-encoding") || has_unusual_charset(body->type);
    body->gaps = memory_new((json_array_size(entries) + 1) * sizeof *body->gaps);
    body->gap_count = !json_array_size(entries) && json_bool_or(request, "hasPostData", false);
    json_array_foreach (entries, index, entry) {
        struct span base64 = json_span(json_object_get(entry, "bytes"));
        if (!base64.data)
            body->gaps[body->gap_count++] = body->bytes.len;
        else if (!crypto_unbase64(base64, &body->bytes, err))
            return false;
    }
    return true;
}

void request_body_clear(struct request_body *body) {
    bytes_clear(&body->bytes);
    free(body->gaps);
    *body = (struct request_body){0};
}

bool body_parts_next(struct body_parts *parts) {
    const struct request_body *body = parts->body;
    struct multipart *form = &parts->form;
    struct error not_multipart;
    if (!parts->started &&
        !multipart_begin(form, body->type, bytes_span(&body->bytes), &not_multipart))
        return false;
    parts->started = true;
    if (!multipart_next(form))
        return false;
    bool is_empty_file = form->filename.data && !form->content.len;
    parts->has_gap = is_empty_file && parts->gaps_passed < body->gap_count &&
                     body->bytes.data + body->gaps[parts->gaps_passed] == form->content.data;
    parts->gaps_passed += parts->has_gap;
    return true;
}

bool body_parts_were_regular(const struct body_parts *parts) {
    return parts->form.done && !parts->form.irregular &&
           parts->gaps_passed == parts->body->gap_count;
}
