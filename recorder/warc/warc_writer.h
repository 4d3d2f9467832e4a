/* Appends WARC 1.1 records to a file, each as a gzip member of its own. Blocks. */
#pragma once
#include "recorder/warc/headers.h"
#include "recorder/warc/payload.h"

struct warc_place {
    int64_t offset, length; /* in compressed bytes */
};

struct warc_writer;
struct warc_writer *warc_writer_new(int fd); /* borrows `fd`, which is at its start */
void warc_writer_free(struct warc_writer *writer);

/* The headers that every record has, with a new id. `uri` may be NULL. */
json_t *warc_headers_new(const char *type, const char *uri, int64_t time_ms,
                         const char *content_type);
/* The record's block is `head` followed by `payload`, which may be NULL. This adds Content-Length
 * to `headers`. */
bool warc_write(struct warc_writer *writer, json_t *headers, struct span head,
                const struct payload *payload, struct warc_place *place, struct error *err);
