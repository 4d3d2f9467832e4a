#include "base/json.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"

json_t *json_at(const json_t *object, const char *path) {
    json_t *value = (json_t *)object;
    for (struct span rest = span_of(path); rest.data && value;) {
        struct span key = span_cut(&rest, '.');
        value = json_object_getn(value, key.data, key.len);
    }
    return value;
}

const char *json_text_at(const json_t *object, const char *path) {
    return json_string_value(json_at(object, path));
}

const char *json_text_or(const json_t *object, const char *path, const char *fallback) {
    const char *text = json_text_at(object, path);
    return text ? text : fallback;
}

int64_t json_int_or(const json_t *object, const char *path, int64_t fallback) {
    const json_t *value = json_at(object, path);
    if (json_is_integer(value))
        return json_integer_value(value);
    double real = json_real_value(value);
    return json_is_real(value) && real > -9e18 && real < 9e18 ? (int64_t)real : fallback;
}

bool json_bool_or(const json_t *object, const char *path, bool fallback) {
    const json_t *value = json_at(object, path);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

struct span json_span(const json_t *string) {
    return (struct span){json_string_value(string), json_string_length(string)};
}

bool json_lists(const json_t *array, const char *text) {
    for (size_t i = 0; text && i < json_array_size(array); i++)
        if (span_equals(json_span(json_array_get(array, i)), text))
            return true;
    return false;
}

json_t *json_names(const json_t *object) {
    json_t *names = json_array(), *value;
    const char *name;
    json_object_foreach ((json_t *)object, name, value)
        json_array_append_new(names, json_string(name));
    return names;
}

void json_put(json_t *object, const char *path, json_t *value) {
    struct span rest = span_of(path), key = span_cut(&rest, '.');
    for (; rest.data; key = span_cut(&rest, '.')) {
        if (!json_is_object(json_object_getn(object, key.data, key.len)))
            json_object_setn_new(object, key.data, key.len, json_object());
        object = json_object_getn(object, key.data, key.len);
    }
    json_object_setn_new(object, key.data, key.len, value);
}

struct sorting {
    int (*order)(const json_t *a, const json_t *b, void *user);
    void *user;
};

static int compare_values(const void *a, const void *b, void *user) {
    const struct sorting *sorting = user;
    return sorting->order(*(json_t *const *)a, *(json_t *const *)b, sorting->user);
}

json_t *json_sorted_values(const json_t *object, size_t limit,
                           int (*order)(const json_t *a, const json_t *b, void *user), void *user) {
    AUTO_FREE json_t **values = memory_new((json_object_size(object) + 1) * sizeof(json_t *));
    json_t *list = json_array(), *value;
    size_t count = 0;
    const char *name;
    json_object_foreach ((json_t *)object, name, value)
        values[count++] = value;
    qsort_r(values, count, sizeof(json_t *), compare_values, &(struct sorting){order, user});
    for (size_t i = 0; i < count && i < limit; i++)
        json_array_append(list, values[i]);
    return list;
}

json_t *json_clean_span(struct span text, size_t limit) {
    AUTO_FREE char *out = memory_new((text.len < limit / 3 ? text.len * 3 : limit) + 8);
    size_t len = 0;
    while (text.len) {
        size_t step = text.data[0] ? text_utf8_next(text, NULL) : 0;
        struct span piece = step ? (struct span){text.data, step} : SPAN("\xef\xbf\xbd");
        bool full = len + piece.len > limit;
        if (full)
            piece = SPAN("\xe2\x80\xa6");
        memcpy(out + len, piece.data, piece.len);
        len += piece.len;
        if (full)
            break;
        text = span_from(text, step ? step : 1);
    }
    return json_stringn_nocheck(out, len);
}

json_t *json_clean(const char *text) {
    return text ? json_clean_span(span_of(text), 4 * KIB) : NULL;
}

json_t *json_base64(const void *data, size_t len) {
    AUTO_FREE char *text = crypto_base64(data, len);
    return json_string(text);
}

char *json_compact(const json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    return text ? text : memory_text("null");
}

char *json_pretty(const json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(2) | JSON_ENCODE_ANY);
    return memory_format("%s\n", text ? text : "null");
}

json_t *json_read_document(struct span raw, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = raw.len * 2 + 4};
    if (!text_decode_file(raw, &text, err))
        return NULL;
    if (!span_trim(bytes_span(&text)).len) {
        error_set(err, ERR_INVALID, "it is empty; JSON is expected");
        return NULL;
    }
    json_error_t problem;
    json_t *value = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, &problem);
    if (value)
        return value;
    char *quote = strstr(problem.text, " near '"); /* the content may be a secret */
    if (quote)
        *quote = '\0';
    enum json_error_code code = json_error_code(&problem);
    const char *remedy = "look for a missing or extra comma, quote or bracket, or a comment";
    if (code == json_error_invalid_utf8)
        remedy = "save the file as UTF-8";
    else if (code == json_error_duplicate_key)
        remedy = "keep one of the two";
    error_set(err, ERR_INVALID, "line %d, column %d: not valid JSON (%s); %s", problem.line,
              problem.column, problem.text, remedy);
    return NULL;
}
