/* What the parts that turn a spool into an archive share. Blocks.
 *
 * Beside requests and responses, the WARC file has records whose URI starts with urn:vitrine.
 * Vitrine's own facts about a record are in its header WARC-JSON-Metadata; docs/archive.md lists
 * them. */
#pragma once
#include "recorder/archive/spool_index.h"
#include "recorder/masking/masker.h"
#include "recorder/warc/cdxj.h"

#define ARCHIVE_FORMAT_VERSION 1
#define ARCHIVE_STEPS_PATH "vitrine/steps.jsonl"
#define ARCHIVE_METADATA "WARC-JSON-Metadata"
#define ARCHIVE_MESSAGE_URN "urn:vitrine:message:"
#define ARCHIVE_SCRIPT_URN "urn:vitrine:script:"
#define ARCHIVE_CALL_URN "urn:vitrine:call:"

struct archive_counts {
    int64_t requests, responses, messages, scripts, cut;
};

struct archive_writer {
    int dir_fd;
    struct spool spool;
    struct spool_index index;
    struct masker masker;
    struct warc_writer *warc;
    json_t *index_lines;
    struct bytes notes, pages;
    struct archive_counts counts;
};

/* Takes `metadata`. `cut` is NULL or a SPOOL_CUT reason. */
void archive_describe_record(struct archive_writer *writer, json_t *headers, json_t *metadata,
                             const char *cut);
/* Writes a record that is no HTTP message, and indexes it. Takes `headers`. */
bool archive_write_resource(struct archive_writer *writer, json_t *headers, struct span content,
                            struct error *err);
bool archive_add_line(struct bytes *lines, json_t *value, struct error *err); /* takes `value` */
/* Drops the overhang (see spool.h) from masked text, if its reason for being cut has left one. */
void archive_trim(struct bytes *masked, const char *cut);
