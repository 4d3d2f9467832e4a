#include "identity/requests/request_files.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

static bool is_text(struct span content) {
    for (size_t i = 0; i < content.len; i++)
        if ((unsigned char)content.data[i] < ' ' && !isspace((unsigned char)content.data[i]) &&
            content.data[i] != '\x1b' && content.data[i] != '\x1e')
            return false;
    return true;
}

static bool type_ends_in(struct span type, const char *const *suffixes) {
    while (*suffixes && !media_type_ends(type, *suffixes))
        suffixes++;
    return *suffixes != NULL;
}

/* A script's string gets text/plain with a charset, and a File gets it without. */
static bool is_message(struct span type, struct span content) {
    static const char *const calls[] = {"protobuf", "proto",       "grpc", "grpc-web",
                                        "msgpack",  "protobuffer", NULL};
    static const char *const texts[] = {"/x-www-form-urlencoded",
                                        "json",
                                        "/xml",
                                        "soap+xml",
                                        "/graphql",
                                        "/csp-report",
                                        "/ping",
                                        "/sdp",
                                        "/grpc-web-text",
                                        "/x-sentry-envelope",
                                        NULL};
    struct span start = span_trim(content);
    bool is_plain = media_type_ends(type, "text/plain");
    bool is_json = span_starts(start, "{") || span_starts(start, "[");
    if (!content.len || type_ends_in(type, calls))
        return true;
    if (!is_text(content))
        return false;
    if (type_ends_in(type, texts) || (is_plain && span_contains(type, ";")))
        return true;
    return is_json && (is_plain || !type.len);
}

static void add(struct sent_files *files, size_t limit, struct sent_file file) {
    if (!files->items)
        files->items = memory_new(limit * sizeof *files->items);
    if (files->count < limit)
        files->items[files->count++] = file;
}

/* An empty file input sends a part with an empty name, and FormData calls any Blob "blob". */
static bool find_parts(const struct request_body *body, size_t limit, struct sent_files *files) {
    struct body_parts parts = {.body = body};
    while (body_parts_next(&parts)) {
        const struct multipart *part = &parts.form;
        bool named = part->filename.len && !span_equals(part->filename, "blob");
        bool is_field =
            part->filename.data ? is_message(part->type, part->content) : is_text(part->content);
        if (named || parts.has_gap || !is_field)
            add(files, limit,
                (struct sent_file){named ? part->filename : (struct span){0},
                                   parts.has_gap ? (struct span){0} : part->content});
    }
    return body_parts_were_regular(&parts);
}

struct sent_files request_files_find(const struct request_body *body, size_t limit) {
    struct sent_files files = {0};
    struct span whole = bytes_span(&body->bytes);
    if (body->kind == BODY_MULTIPART && find_parts(body, limit, &files))
        return files;
    files.count = 0;
    if (body->gap_count)
        add(&files, limit, (struct sent_file){0});
    if (!is_message(span_of(body->type), whole))
        add(&files, limit, (struct sent_file){.content = whole});
    return files;
}
