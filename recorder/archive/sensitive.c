#include "recorder/archive/sensitive.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "recorder/masking/fields.h"
#include "recorder/masking/layers.h"
#include "recorder/masking/tokens.h"
#include "recorder/warc/headers.h"

#define MAX_NAMES 500
#define PLACES_LIMIT (256 * KIB)
#define RUN_LIMIT (64 * KIB)
#define LONGEST_CODE 12

struct gathering {
    struct masker *masker;
    struct bytes places; /* the pages' URLs without their queries, one a line */
    json_t *acts;        /* of typing, by number: the array of its SPOOL_TYPED records */
    json_t *cookies; /* these come last, so that a value which is also a secret is marked as one */
};

static void add_text(struct masker *masker, struct span text) {
    known_values_add(masker->known, text, "text", NULL, false);
}

static void learn_headers(struct masker *masker, const json_t *headers) {
    for (size_t i = 0; i < json_array_size(headers); i++)
        masker_learn_header(masker, json_text_or(json_array_get(headers, i), "name", ""),
                            json_text_or(json_array_get(headers, i), "value", ""));
}

static void add_sensitive(struct gathering *gathering, const json_t *fields) {
    struct masker *masker = gathering->masker;
    const char *name;
    size_t index;
    json_t *value;
    json_object_foreach (json_at(fields, "secrets"), name, value)
        known_values_add(masker->known, json_span(value), "secret", name, false);
    json_array_foreach (json_at(fields, "texts"), index, value)
        add_text(masker, json_span(value));
    json_array_foreach (json_at(fields, "names"), index, value)
        if (json_array_size(masker->names) < MAX_NAMES &&
            !json_lists(masker->names, json_string_value(value)))
            json_array_append(masker->names, value);
    learn_headers(masker, json_at(fields, "headers"));
    json_array_extend(gathering->cookies, json_at(fields, "cookies"));
}

static void add_record(struct gathering *gathering, const struct spool_record *record) {
    AUTO_FREE char *act = json_compact(json_at(record->fields, "act"));
    if (record->kind == SPOOL_SENSITIVE) {
        add_sensitive(gathering, record->fields);
    } else if (record->kind == SPOOL_SHOWN) {
        json_object_del(gathering->acts, act);
    } else {
        if (!json_object_get(gathering->acts, act))
            json_object_set_new(gathering->acts, act, json_array());
        json_array_append(json_object_get(gathering->acts, act), record->fields);
    }
}

/* The masked text of one field, which pauses may have split into several acts. */
struct run {
    const char *name;
    struct bytes text;
    struct keystrokes keys;
    bool has_keys;
};

/* A one-time code often has a field for each digit, so `code` joins runs of one character. */
static void end_run(struct masker *masker, struct run *run, struct bytes *code) {
    struct error full;
    add_text(masker, bytes_span(&run->text));
    if (run->text.len != 1 || !bytes_add(code, bytes_span(&run->text), &full)) {
        add_text(masker, bytes_span(code));
        code->len = 0;
    }
    if (run->has_keys) {
        run->keys.text = json_clean_span(bytes_span(&run->text), RUN_LIMIT);
        *MEMORY_PUSH(masker->keystrokes, masker->keystroke_count) = run->keys;
    }
    bytes_clear(&run->text);
    *run = (struct run){.text.limit = RUN_LIMIT};
}

static void add_typing(struct masker *masker, json_t *acts) {
    AUTO_BYTES struct bytes code = {.limit = LONGEST_CODE};
    struct run run = {.text.limit = RUN_LIMIT};
    struct error full;
    const char *number;
    size_t index;
    json_t *act, *piece;
    json_object_foreach (acts, number, act) {
        json_array_foreach (act, index, piece) {
            struct span text = json_span(json_at(piece, "text"));
            if (run.name && !text_equals(run.name, json_text_at(piece, "run")))
                end_run(masker, &run, &code);
            run.name = json_text_or(piece, "run", "");
            run.keys.until_ms = json_int_or(piece, "time", 0);
            run.keys.from_ms = run.keys.from_ms ?: run.keys.until_ms;
            run.has_keys |= json_bool_or(piece, "byKey", false);
            bytes_add(&run.text, text, &full);
            add_text(masker, text); /* it may have replaced what the field held */
        }
    }
    end_run(masker, &run, &code);
    add_text(masker, bytes_span(&code));
}

static void add_places(struct gathering *gathering, const struct spool_index *index) {
    struct error full;
    for (size_t i = 0; i < index->leg_count; i++) {
        const json_t *head = spool_leg_head(&index->legs[i]);
        struct span query = json_span(json_at(head, "url")), place = span_cut(&query, '?');
        if (text_equals(json_text_at(head, "resource"), "Document"))
            bytes_format(&gathering->places, &full, "%.*s\n", (int)place.len, place.data ?: "");
    }
}

/* A cookie may only remember which page to go back to. The log shows that address anyway, and
 * masking it would break every link to the page. */
static bool names_a_page(const struct gathering *gathering, struct span value) {
    AUTO_BYTES struct bytes decoded = {.limit = value.len + 1};
    if (layers_unescape(value, &decoded))
        value = bytes_span(&decoded);
    bool is_address = span_starts(value, "/") || span_starts(value, "http");
    return is_address && !tokens_are_in(value) &&
           memmem(bytes_span(&gathering->places).data, gathering->places.len, value.data,
                  value.len);
}

static bool learn_leg(const struct spool *spool, const struct spool_leg *leg, struct masker *masker,
                      struct error *err) {
    const json_t *head = spool_leg_head(leg), *headers = json_at(head, "headers");
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    struct span query = url_split(span_of(json_text_or(head, "url", ""))).query;
    learn_headers(masker, headers);
    masker_learn_sent(masker, &(struct sent_text){query, FIELDS_FORM, .is_query = true});
    if (leg->sent && !spool_read(spool, leg->sent_offset, &record, err))
        return false;
    masker_learn_sent(masker, &(struct sent_text){record.payload, .content_type = headers_find(
                                                                      headers, "content-type")});
    for (size_t i = 0; i < leg->messages.count; i++) {
        if (!spool_read(spool, leg->messages.items[i], &record, err))
            return false;
        if (json_bool_or(record.fields, "sent", false))
            masker_learn_sent(masker, &(struct sent_text){.text = record.payload});
    }
    return true;
}

bool sensitive_gather(const struct spool *spool, const struct spool_index *index,
                      struct masker *masker, struct error *err) {
    json_auto_t *acts = json_object(), *cookies = json_array();
    struct gathering gathering = {masker, {.limit = PLACES_LIMIT}, acts, cookies};
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    for (size_t i = 0; i < index->sensitive.count; i++) {
        if (!spool_read(spool, index->sensitive.items[i], &record, err))
            return false;
        add_record(&gathering, &record);
    }
    add_typing(masker, acts);
    add_places(&gathering, index);
    for (size_t i = 0; i < json_array_size(cookies); i++)
        if (!names_a_page(&gathering, json_span(json_array_get(cookies, i))))
            masker_learn_cookie(masker, json_span(json_array_get(cookies, i)));
    bytes_clear(&gathering.places);
    for (size_t i = 0; i < index->leg_count; i++)
        if (!learn_leg(spool, &index->legs[i], masker, err))
            return false;
    return true;
}
