#include "orchestrator/session/storage/origin_table.h"

#include "base/memory.h"
#include "base/text.h"

void origin_table_init(struct origin_table *table) {
    *table = (struct origin_table){.sites = json_object()};
    STAILQ_INIT(&table->origins);
}

void origin_table_clear(struct origin_table *table) {
    for (struct origin_state *state = STAILQ_FIRST(&table->origins), *next; state; state = next) {
        next = STAILQ_NEXT(state, link);
        json_decref(state->times);
        json_decref(state->baseline);
        json_decref(state->merged);
        free(state->origin);
        free(state);
    }
    json_decref(table->sites);
}

struct origin_state *origin_table_find(const struct origin_table *table, const char *origin) {
    struct origin_state *state;
    STAILQ_FOREACH(state, &table->origins, link)
    if (text_equals(state->origin, origin))
        break;
    return state;
}

struct origin_state *origin_table_add(struct origin_table *table, const char *origin) {
    struct origin_state *state = origin_table_find(table, origin);
    if (state || table->count == ORIGIN_TABLE_LIMIT)
        return state;
    state = memory_new(sizeof *state);
    state->origin = memory_text(origin);
    state->times = json_object();
    STAILQ_INSERT_TAIL(&table->origins, state, link);
    table->count++;
    return state;
}

char *origin_of_url(const struct url *url) {
    if (!span_equals(url->scheme, "http") && !span_equals(url->scheme, "https"))
        return NULL;
    return memory_format("%.*s://%.*s%s%.*s", (int)url->scheme.len, url->scheme.data,
                         (int)url->host.len, url->host.data, url->port.len ? ":" : "",
                         (int)url->port.len, url->port.len ? url->port.data : "");
}

/* The last two labels stand for the site. That takes too many frames for a site's own, which costs
 * only time. */
static struct span site_of(struct span host) {
    int dots = 0;
    for (size_t at = host.len; at > 0; at--)
        if (host.data[at - 1] == '.' && ++dots == 2)
            return span_from(host, at);
    return host;
}

/* A frame has its origin's own storage only below a page of the same site. */
struct origin_state *origin_table_add_page(struct origin_table *table, const struct url *url,
                                           bool is_top_frame) {
    AUTO_FREE char *origin = origin_of_url(url);
    if (!origin)
        return NULL;
    struct span site = site_of(url->host);
    if (is_top_frame && json_object_size(table->sites) < ORIGIN_TABLE_LIMIT)
        json_object_setn_new(table->sites, site.data, site.len, json_true());
    if (!json_object_getn(table->sites, site.data, site.len))
        return NULL;
    return origin_table_add(table, origin);
}
