/* Reads an archive that Vitrine wrote. It may come from a user, so it may be damaged or hostile.
 * Bodies stay in the file until they are asked for. Blocks. */
#pragma once
#include "recorder/warc/warc_reader.h"

#define ARCHIVE_BODY_LIMIT ((size_t)64 << 20) /* of one that is read into memory */

struct archive_body {
    int64_t record; /* its offset */
    int64_t size;   /* it is the end of that record's block */
};

struct archive_message {
    int64_t position, time_ms;
    bool is_sent, is_binary;
    struct archive_body body;
};

struct archive_exchange {
    int64_t position, time_ms, wait_ms; /* positions give the order of all exchanges and messages */
    int64_t seq;                        /* of its entry in the log, or 0 */
    char *method, *url;
    char resource[24], error[64], from[16];
    bool is_page, by_script;
    json_t *request_headers;
    struct archive_body request_body;
    char *request_cut, *response_cut; /* why it is not whole, or NULL */
    int status;                       /* 0 if no response came */
    char *status_text;
    json_t *response_headers;
    struct archive_body response_body;
    struct archive_message *messages;
    size_t message_count;
};

struct archive_call {
    int64_t seq;
    struct archive_body source, arguments;
};

struct archive_contents {
    struct warc_file warc;
    json_t *about; /* the member "vitrine" of datapackage.json */
    json_t *steps;
    struct archive_exchange *exchanges;
    size_t exchange_count;
    struct archive_call *calls;
    size_t call_count;
};

/* Checks the hashes, and returns `about`, without reading the records. With `notes` it is quick: it
 * checks and fills only those. */
json_t *archive_read_about(int fd, struct bytes *notes, struct error *err);

/* Borrows `fd` until `out` is cleared. `out` starts zeroed; clear it also after a failure. */
bool archive_read(int fd, struct archive_contents *out, struct error *err);
void archive_contents_clear(struct archive_contents *contents);
#define AUTO_ARCHIVE __attribute__((cleanup(archive_contents_clear)))

/* Appends it. ERR_TOO_LARGE if it is over ARCHIVE_BODY_LIMIT. */
bool archive_read_body(const struct archive_contents *contents, const struct archive_body *body,
                       struct bytes *out, struct error *err);
