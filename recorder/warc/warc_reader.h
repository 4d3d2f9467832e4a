/* Reads WARC records that are each a gzip member. The file may be damaged or hostile. Blocks. */
#pragma once
#include "recorder/warc/headers.h"

#define WARC_HEAD_LIMIT ((size_t)8 << 20) /* for a record's headers together with those of HTTP */

/* A stretch of a file, such as an entry that a ZIP stores without compression. */
struct warc_file {
    int fd;
    int64_t start, length;
};

struct warc_record {
    json_t *headers;
    struct span block; /* its start, as far as it was kept */
    int64_t block_size;
    int64_t next; /* the offset of the following record */
    struct bytes memory;
};

/* Checks the whole record at `offset`, and keeps its first `keep` bytes. `out` starts zeroed; clear
 * it also after a failure. */
bool warc_read(const struct warc_file *file, int64_t offset, size_t keep, struct warc_record *out,
               struct error *err);
void warc_record_clear(struct warc_record *record);
#define AUTO_WARC_RECORD __attribute__((cleanup(warc_record_clear)))
