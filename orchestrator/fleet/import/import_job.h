/* What the steps of one import share. */
#pragma once
#include "base/text.h"
#include "orchestrator/fleet/import/source.h"
#include "orchestrator/fleet/nodes/node.h"

struct import_job {
    const struct node *node; /* the way to the bucket; it has no name and no loop */
    const struct source *source;
    json_t *renamed;      /* {identities, keys}, each of which maps an old name to a new one */
    const json_t *config; /* the fleet's, as last read */
    bool is_repeat;       /* an earlier import of this server has finished */
    json_t *report;       /* see fleet_import.h */
};

/* The name in the fleet. `table` is "identities" or "keys". */
static inline const char *import_name(const struct import_job *job, const char *table,
                                      const char *name) {
    return json_string_value(json_object_get(json_at(job->renamed, table), name)) ?: name;
}

/* Gives the name at `field` of `object`, if there is one, its form in the fleet. */
static inline void import_rename(const struct import_job *job, const char *table, json_t *object,
                                 const char *field) {
    const char *name = json_text_at(object, field);
    if (name)
        json_put(object, field, json_string(import_name(job, table, name)));
}

static inline void import_count(const struct import_job *job, const char *what) {
    json_put(job->report, what, json_integer(json_int_or(job->report, what, 0) + 1));
}

/* Takes `sentence`. */
static inline void import_warn(const struct import_job *job, json_t *sentence) {
    json_array_append_new(json_at(job->report, "warnings"), sentence);
}
