#include "orchestrator/session/core/parts.h"

#include "base/memory.h"

void parts_set(struct parts *parts, const struct part_row *rows, size_t count) {
    parts->rows = memcpy(memory_new(count * sizeof *rows), rows, count * sizeof *rows);
    parts->count = count;
}

static void call(void (*step)(void *user), void *user) {
    if (step)
        step(user);
}

void parts_launch(const struct parts *parts) {
    for (size_t i = 0; i < parts->count; i++)
        call(parts->rows[i].part->launch, parts->rows[i].user);
}

void parts_start(const struct parts *parts) {
    for (size_t i = 0; i < parts->count && !parts->has_stopped; i++)
        call(parts->rows[i].part->start, parts->rows[i].user);
}

void parts_dispatch(const struct parts *parts, const struct cdp_message *event) {
    for (size_t i = 0; i < parts->count; i++) {
        const struct part_row *row = &parts->rows[i];
        if (row->part->on_cdp_event && row->part->on_cdp_event(row->user, event))
            return;
    }
}

void parts_flush(const struct parts *parts) {
    for (size_t i = 0; i < parts->count; i++)
        call(parts->rows[i].part->flush, parts->rows[i].user);
}

void parts_close(const struct parts *parts) {
    for (size_t i = 0; i < parts->count; i++)
        call(parts->rows[i].part->close, parts->rows[i].user);
}

void parts_stop(struct parts *parts) {
    parts->has_stopped = true;
    for (size_t i = parts->count; i-- > 0;)
        call(parts->rows[i].part->stop, parts->rows[i].user);
}

void parts_free(struct parts *parts) {
    for (size_t i = parts->count; i-- > 0;)
        call(parts->rows[i].part->free, parts->rows[i].user);
    free(parts->rows);
}
