/* Lines of a CDXJ index. Tools differ in the details, and these follow warcio.js, on which
 * ReplayWeb.page is built. No I/O. */
#pragma once
#include "recorder/warc/warc_writer.h"

struct cdxj_entry {
    const json_t *headers; /* of the WARC record */
    struct warc_place place;
    const char *filename;
    int status;       /* 0 unless it is an HTTP response */
    const char *mime; /* may be NULL */
    /* Of the request, if there was one. */
    const char *method, *request_type;
    struct span request_body;
};

json_t *cdxj_line(const struct cdxj_entry *entry); /* a string that ends in a newline */
bool cdxj_join(const json_t *lines, struct bytes *out, struct error *err); /* sorts them */
