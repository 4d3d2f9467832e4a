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

/* A re-run reaches no site, and a person who logs in does not act as the agents do. */
static void add_habits(json_t *terms, const json_t *sealed) {
    size_t index;
    json_t *habit;
    if (!json_array_size(json_at(sealed, "habits")) || json_at(sealed, "rerun") ||
        json_at(sealed, "login"))
        return;
    json_array_append_new(terms, json_string(SEARCH_TERMS_HAS_HABITS));
    json_array_foreach (json_at(sealed, "habits"), index, habit)
        json_array_append_new(
            terms, json_sprintf(SEARCH_TERMS_HABIT "%s", json_string_value(habit) ?: ""));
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
    if (json_array_size(json_at(record, "flags")))
        json_array_append_new(terms, json_string(SEARCH_TERMS_FLAGGED));
    add_habits(terms, sealed);
    return terms;
}
