/* A WACZ 1.1.1 file: a ZIP with one WARC file, its index, and a list of all files with their
 * hashes. Blocks. */
#pragma once
#include "recorder/warc/warc_reader.h"

#define WACZ_WARC_NAME "data.warc.gz"
#define WACZ_INDEX "indexes/index.cdxj"
#define WACZ_PAGES "pages/pages.jsonl"

struct wacz_file {
    const char *path;
    struct bytes *content;
};

/* `package` has further members for datapackage.json. */
bool wacz_write(int out_fd, int warc_fd, const struct wacz_file *files, size_t count,
                const json_t *package, struct error *err);

/* Returns datapackage.json, having compared each file with its hash there. It fills the `content`
 * of each of `files` that is present. If `warc` is NULL, it skips the WARC file, which is the slow
 * part. */
json_t *wacz_read(int fd, const struct wacz_file *files, size_t count, struct warc_file *warc,
                  struct error *err);
