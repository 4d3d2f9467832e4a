/* What the fuzz targets share. Each NAME_fuzz.c defines the function below, and states at its top
 * the properties that it asserts. */
#pragma once
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline struct span fuzz_input(const uint8_t *data, size_t size) {
    return (struct span){(const char *)data, size};
}

unsigned fuzz_byte(struct span *in);                  /* takes one; 0 once there is none */
struct span fuzz_take(struct span *in, size_t count); /* or what is left */
char *fuzz_text(struct span text);                    /* up to its first NUL; free it */
bool fuzz_same(struct span a, struct span b);
bool fuzz_holds(struct span text, const char *part);
void fuzz_add(struct bytes *out, struct span piece);
void fuzz_check_error(const struct error *err); /* it has a kind and a message */

int fuzz_file(struct span content); /* in memory; the caller closes it */

struct fuzz_entry {
    const char *path;
    mode_t type; /* a link leads to the folder above */
    struct span content;
};

/* Appends a tar archive, or a ZIP without compression. Leaves out what the format cannot hold. */
void fuzz_archive(const struct fuzz_entry *entries, size_t count, bool zip, struct bytes *out);
/* The same from text: each entry is a letter for its type, a path, a newline, content and a NUL. */
void fuzz_archive_from(struct span in, bool zip, struct bytes *out);

/* So that a path which did get out of its folder would still be in the target's own. */
#define FUZZ_INSIDE "a/b/c/inside"
bool fuzz_climbs_too_far(struct span in);
/* Maps the path of each file in FUZZ_INSIDE to its content's hash. Asserts that nothing else is in
 * the folder, and that nothing is a link or a device. */
json_t *fuzz_files_inside(int folder_fd);

struct fuzz_folder {
    char path[256];
    int fd;
};

/* An empty folder below TMPDIR. */
void fuzz_folder_init(struct fuzz_folder *folder);
void fuzz_folder_clear(struct fuzz_folder *folder);
