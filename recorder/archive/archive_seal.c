#include "recorder/archive/archive_seal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/version.h"
#include "recorder/archive/exchange_records.h"
#include "recorder/archive/notes.h"
#include "recorder/archive/script_records.h"
#include "recorder/archive/sensitive.h"
#include "recorder/warc/wacz.h"

#define WARC_DRAFT "archive.warc.tmp"
#define WACZ_DRAFT "archive.wacz.tmp"
#define LIST_LIMIT (SIZE_MAX / 4) /* the spool's own limit bounds these */

/* The log could mask only what was known when it wrote each entry. */
static void mask_strings(const struct masker *masker, json_t *entry) {
    const char *key;
    json_t *value;
    json_object_foreach (entry, key, value) {
        if (text_equals(key, "url"))
            json_object_set_new(entry, key, masker_url(masker, json_span(value), 0));
        else if (text_has_word("name text onto", key))
            json_object_set_new(entry, key, masker_header(masker, "", json_span(value), false));
    }
}

static bool list_steps(const struct archive_writer *writer, struct bytes *out, struct error *err) {
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    for (size_t i = 0; i < writer->index.steps.count; i++) {
        if (!spool_read(&writer->spool, writer->index.steps.items[i], &record, err))
            return false;
        mask_strings(&writer->masker, json_at(record.fields, "entry"));
        if (!archive_add_line(out, json_incref(json_at(record.fields, "entry")), err))
            return false;
    }
    return true;
}

static json_t *describe(const struct archive_writer *writer, const json_t *session) {
    const struct archive_counts *counts = &writer->counts;
    const json_t *start = writer->index.start;
    json_t *about =
        json_pack("{si ss sO* sO* sO* sO* sO* sO*}", "formatVersion", ARCHIVE_FORMAT_VERSION,
                  "mode", json_bool_or(start, "full", false) ? "full" : "sent", "session",
                  json_at(session, "id"), "identity", json_at(session, "identity"), "startedMs",
                  json_at(start, "time"), "seed", json_at(start, "seed"), "viewport",
                  json_at(start, "viewport"), "profile", json_at(start, "profile"));
    json_put(about, "counts",
             json_pack("{sI sI sI sI sI sb}", "requests", (json_int_t)counts->requests, "responses",
                       (json_int_t)counts->responses, "messages", (json_int_t)counts->messages,
                       "scripts", (json_int_t)counts->scripts, "cut", (json_int_t)counts->cut,
                       "limitReached", writer->index.is_full));
    return json_pack("{so ss ss so}", "title",
                     json_sprintf("Session %s", json_text_or(session, "id", "")), "created",
                     clock_format(clock_wall_ms()).text, "software", "Vitrine " VITRINE_VERSION,
                     "vitrine", about);
}

static bool write_warcinfo(struct archive_writer *writer, struct error *err) {
    json_auto_t *headers =
        warc_headers_new("warcinfo", NULL, clock_wall_ms(), "application/warc-fields");
    headers_add(headers, "WARC-Filename", json_string(WACZ_WARC_NAME));
    return warc_write(
        writer->warc, headers,
        SPAN("software: Vitrine " VITRINE_VERSION "\r\nformat: WARC File Format 1.1\r\n"), NULL,
        &(struct warc_place){0}, err);
}

static bool prepare_masker(struct archive_writer *writer, const json_t *policy, struct error *err) {
    struct masker *masker = &writer->masker;
    json_array_extend(masker->names, json_at(policy, "recording.maskParameters"));
    json_array_extend(masker->words, json_at(policy, "recording.maskFields"));
    if (!sensitive_gather(&writer->spool, &writer->index, masker, err) ||
        !script_records_learn(writer, err))
        return false;
    known_values_finish(masker->known);
    return true;
}

static bool pack(struct archive_writer *writer, int warc_fd, const char *path,
                 const json_t *session, struct error *err) {
    AUTO_BYTES struct bytes index = {.limit = LIST_LIMIT}, steps = {.limit = LIST_LIMIT};
    const struct wacz_file files[] = {{WACZ_INDEX, &index},
                                      {WACZ_PAGES, &writer->pages},
                                      {NOTES_PATH, &writer->notes},
                                      {ARCHIVE_STEPS_PATH, &steps}};
    json_auto_t *package = describe(writer, session);
    AUTO_FD int fd = file_open(writer->dir_fd, WACZ_DRAFT, O_WRONLY | O_CREAT | O_TRUNC, err);
    if (fd < 0 || !cdxj_join(writer->index_lines, &index, err) ||
        !list_steps(writer, &steps, err) ||
        !wacz_write(fd, warc_fd, files, COUNT(files), package, err))
        return false;
    /* The spool is about to be removed, so the archive has to be on the disk first. */
    if (fsync(fd) < 0 || renameat(writer->dir_fd, WACZ_DRAFT, writer->dir_fd, path) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write the archive: %m");
    return true;
}

static bool write_archive(struct archive_writer *writer, int warc_fd, const char *path,
                          const json_t *request, struct error *err) {
    if (!spool_index_read(&writer->spool, &writer->index, err) ||
        !prepare_masker(writer, json_at(request, "policy"), err))
        return false;
    if (!bytes_add(
            &writer->pages,
            SPAN("{\"format\":\"json-pages-1.0\",\"id\":\"pages\",\"title\":\"All Pages\"}\n"),
            err))
        return false;
    return write_warcinfo(writer, err) && exchange_records_write(writer, err) &&
           script_records_write(writer, err) &&
           pack(writer, warc_fd, path, json_at(request, "session"), err);
}

bool archive_seal(int dir_fd, const char *path, const json_t *request, struct error *err) {
    AUTO_FD int spool_fd = file_open(dir_fd, SPOOL_FILE, O_RDONLY, err);
    if (spool_fd < 0)
        return err->kind == ERR_NOT_FOUND;
    struct archive_writer writer = {dir_fd, .notes.limit = LIST_LIMIT, .pages.limit = LIST_LIMIT};
    AUTO_FD int warc_fd = file_open(dir_fd, WARC_DRAFT, O_RDWR | O_CREAT | O_TRUNC, err);
    if (warc_fd < 0 || !spool_init(&writer.spool, spool_fd, json_text_at(request, "spoolKey"), err))
        return false;
    unlinkat(dir_fd, WARC_DRAFT, 0);
    masker_init(&writer.masker);
    writer.warc = warc_writer_new(warc_fd);
    writer.index_lines = json_array();
    bool ok = write_archive(&writer, warc_fd, path, request, err);
    if (!ok)
        unlinkat(dir_fd, WACZ_DRAFT, 0); /* the disk may be full */
    spool_index_clear(&writer.index);
    masker_clear(&writer.masker);
    warc_writer_free(writer.warc);
    json_decref(writer.index_lines);
    bytes_clear(&writer.notes);
    bytes_clear(&writer.pages);
    return ok || error_prefix(err, "the archive");
}
