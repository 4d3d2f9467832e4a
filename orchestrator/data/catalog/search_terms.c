#include "orchestrator/data/catalog/search_terms.h"

#include "base/memory.h"

json_t *search_terms_of_metadata(const char *name, const json_t *value) {
    AUTO_FREE char *written = json_compact(value);
    return json_sprintf("metadata %zu %s %s", strlen(name), name,
                        json_is_string(value) ? json_string_value(value) : written);
}

json_t *search_terms_of_host(const char *host) {
    return json_sprintf("host %s", host);
}

/* Recursion is bounded, as each level lengthens the path. */
static void add_nested_terms(json_t *terms, const char *parent, json_t *object) {
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        AUTO_FREE char *path = memory_format("%s.%s", parent, name);
        if (strlen(path) > SEARCH_TERMS_MAX_PATH_BYTES)
            continue;
        if (json_is_object(value))
            add_nested_terms(terms, path, value);
        else
            json_array_append_new(terms, search_terms_of_metadata(path, value));
    }
}

json_t *search_terms_of_session(const json_t *record, const json_t *sealed) {
    json_t *terms = json_array(), *value;
    const char *name;
    size_t index;
    json_object_foreach (json_object_get(record, "userMetadata"), name, value) {
        json_array_append_new(terms, search_terms_of_metadata(name, value));
        add_nested_terms(terms, name, value);
    }
    json_array_foreach (json_object_get(sealed, "sites"), index, value)
        if (json_int_or(value, "connections", 0))
            json_array_append_new(terms, search_terms_of_host(json_text_or(value, "host", "")));
    if (json_int_or(sealed, "usage.refusals", 0))
        json_array_append_new(terms, json_string(SEARCH_TERMS_REFUSED));
    return terms;
}
