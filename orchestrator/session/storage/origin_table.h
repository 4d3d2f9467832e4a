/* What the host knows of each origin's storage in one browser context. No I/O. */
#pragma once
#include "base/json.h"
#include "base/url.h"

#include <sys/queue.h>

#define ORIGIN_TABLE_LIMIT 2000

enum origin_copy { COPY_NOT_BEGUN, COPY_WAITING, COPY_DONE, COPY_FAILED };

struct origin_state {
    STAILQ_ENTRY(origin_state) link;
    char *origin;
    json_t *times; /* change_times.h */
    /* In a client's context: */
    enum origin_copy copy; /* of the default context's data into it */
    bool was_visited;
    json_t *baseline; /* storage_tab.js's record of the data after the last copy or merge */
    /* In the default context: */
    json_t *merged; /* storage_tab.js's record of earlier merges */
};

struct origin_table {
    STAILQ_HEAD(, origin_state) origins; /* in the order of adding */
    size_t count;
    json_t *sites; /* as keys, the sites that the context's tabs have been at */
};

void origin_table_init(struct origin_table *table);
void origin_table_clear(struct origin_table *table);

struct origin_state *origin_table_find(const struct origin_table *table, const char *origin);
/* Finds the origin, or adds it. NULL if the table is full. */
struct origin_state *origin_table_add(struct origin_table *table, const char *origin);
/* The same for a page or a frame at `url`. Also NULL if that has no storage of its own origin. */
struct origin_state *origin_table_add_page(struct origin_table *table, const struct url *url,
                                           bool is_top_frame);

char *origin_of_url(const struct url *url); /* NULL unless it is http or https; free it */
