#include "recorder/archive/spool_index.h"

#include "base/memory.h"
#include "base/text.h"

#define MAX_LEGS 64 /* of one request; Chromium follows 20 redirects */

struct indexing {
    struct spool_index *index;
    json_t *legs; /* by the id of a request, the numbers of its legs */
    json_t
        *cookies; /* by the same, its SPOOL_SET_COOKIE records, which may come before any other */
};

const json_t *spool_leg_head(const struct spool_leg *leg) {
    return leg->sent ?: leg->request;
}

static struct spool_leg *leg_at(const struct indexing *indexing, const json_t *numbers, size_t i) {
    return &indexing->index->legs[json_integer_value(json_array_get(numbers, i))];
}

static json_t *list_for(json_t *lists, const struct spool_record *record) {
    const char *id = json_text_or(record->fields, "id", "");
    if (!json_object_get(lists, id))
        json_object_set_new(lists, id, json_array());
    return json_object_get(lists, id);
}

/* The page and the interceptor each report a leg, in either order. */
static void add_half(struct indexing *indexing, const struct spool_record *record) {
    struct spool_index *index = indexing->index;
    json_t *numbers = list_for(indexing->legs, record);
    bool is_sent = record->kind == SPOOL_SENT;
    struct spool_leg *leg = NULL;
    for (size_t i = 0; i < json_array_size(numbers) && i < MAX_LEGS && !leg; i++) {
        struct spool_leg *each = leg_at(indexing, numbers, i);
        if (!(is_sent ? each->sent : each->request) &&
            json_equal(json_at(spool_leg_head(each), "method"), json_at(record->fields, "method")))
            leg = each;
    }
    if (!leg) {
        json_array_append_new(numbers, json_integer((json_int_t)index->leg_count));
        leg = MEMORY_PUSH(index->legs, index->leg_count);
        leg->position = record->offset;
    }
    *(is_sent ? &leg->sent : &leg->request) = json_incref(record->fields);
    if (is_sent)
        leg->sent_offset = record->offset;
}

static void add_logged(struct indexing *indexing, const struct spool_record *record) {
    const json_t *numbers = list_for(indexing->legs, record);
    for (size_t i = 0; i < json_array_size(numbers) && i < MAX_LEGS; i++) {
        struct spool_leg *leg = leg_at(indexing, numbers, i);
        if (!leg->logged) {
            leg->logged = json_incref(record->fields);
            return;
        }
    }
}

/* The leg that the page reported last. */
static struct spool_leg *present_leg(struct indexing *indexing, const struct spool_record *record) {
    const json_t *numbers = list_for(indexing->legs, record);
    for (size_t i = json_array_size(numbers); i-- > 0;)
        if (leg_at(indexing, numbers, i)->request)
            return leg_at(indexing, numbers, i);
    return NULL;
}

static void push(struct spool_offsets *offsets, const struct spool_record *record) {
    *MEMORY_PUSH(offsets->items, offsets->count) = record->offset;
}

static void replace(json_t **member, const struct spool_record *record) {
    json_decref(*member);
    *member = json_incref(record->fields);
}

static void add_to_leg(struct spool_leg *leg, const struct spool_record *record) {
    if (record->kind == SPOOL_RESPONSE) {
        replace(&leg->response, record);
    } else if (record->kind == SPOOL_END) {
        replace(&leg->end, record);
    } else if (record->kind == SPOOL_MESSAGE) {
        push(&leg->messages, record);
    } else if (record->kind == SPOOL_DATA) {
        if (json_bool_or(record->fields, "first", false)) {
            free(leg->data.items);
            leg->data = (struct spool_offsets){0};
        }
        push(&leg->data, record);
    }
}

static void add_record(struct indexing *indexing, const struct spool_record *record) {
    struct spool_index *index = indexing->index;
    struct spool_leg *leg;
    switch (record->kind) {
    case SPOOL_START:
        replace(&index->start, record);
        break;
    case SPOOL_SENSITIVE:
    case SPOOL_TYPED:
    case SPOOL_SHOWN:
        push(&index->sensitive, record);
        break;
    case SPOOL_REQUEST:
    case SPOOL_SENT:
        add_half(indexing, record);
        break;
    case SPOOL_SET_COOKIE:
        json_array_append(list_for(indexing->cookies, record), record->fields);
        break;
    case SPOOL_LOGGED:
        add_logged(indexing, record);
        break;
    case SPOOL_SCRIPT:
        json_object_set_new(index->scripts, json_text_or(record->fields, "hash", ""),
                            json_integer(record->offset));
        break;
    case SPOOL_CALL:
        push(&index->calls, record);
        break;
    case SPOOL_STEP:
        push(&index->steps, record);
        break;
    case SPOOL_FULL:
        index->is_full = true;
        break;
    default:
        if ((leg = present_leg(indexing, record)))
            add_to_leg(leg, record);
    }
}

/* There is one such record for each leg that reached the network, in order. */
static void assign_cookies(struct indexing *indexing) {
    const char *id;
    json_t *records;
    json_object_foreach (indexing->cookies, id, records) {
        const json_t *numbers = json_object_get(indexing->legs, id);
        for (size_t i = 0, next = 0; i < json_array_size(numbers); i++) {
            struct spool_leg *leg = leg_at(indexing, numbers, i);
            json_t *record = json_array_get(records, next);
            bool is_last = i + 1 == json_array_size(numbers);
            if (!is_last &&
                !json_equal(json_at(record, "status"), json_at(leg->response, "status")))
                continue;
            leg->set_cookie = json_incref(json_at(record, "value"));
            next++;
        }
    }
}

bool spool_index_read(const struct spool *spool, struct spool_index *out, struct error *err) {
    json_auto_t *legs = json_object(), *cookies = json_object();
    struct indexing indexing = {out, legs, cookies};
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    out->scripts = json_object();
    while (spool_read(spool, record.next, &record, err))
        add_record(&indexing, &record);
    assign_cookies(&indexing);
    return err->kind == ERR_NOT_FOUND;
}

void spool_index_clear(struct spool_index *index) {
    for (size_t i = 0; i < index->leg_count; i++) {
        struct spool_leg *leg = &index->legs[i];
        json_t *members[] = {leg->request, leg->sent,   leg->response,
                             leg->end,     leg->logged, leg->set_cookie};
        for (size_t j = 0; j < sizeof members / sizeof(json_t *); j++)
            json_decref(members[j]);
        free(leg->data.items);
        free(leg->messages.items);
    }
    json_decref(index->start);
    json_decref(index->scripts);
    free(index->legs);
    free(index->sensitive.items);
    free(index->calls.items);
    free(index->steps.items);
}
