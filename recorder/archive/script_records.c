#include "recorder/archive/script_records.h"

#include "base/memory.h"
#include "recorder/archive/notes.h"
#include "recorder/archive/script_call.h"

#include <sys/param.h>

#define MASKED_LIMIT (SIZE_MAX / 4)
#define PREVIEW_LIMIT 160
#define NOTED_SOURCE_LIMIT (16 * KIB)
#define NOTED_SOURCES_LIMIT (8 * MIB)

struct scripts {
    struct archive_writer *writer;
    json_t *sources; /* by the host's hash: {text, cut?} */
    json_t *written; /* by the hash of the text that was not masked: {id, script} */
    size_t noted_bytes;
};

/* A script that was cut off is no JSON string any more, and stays as it was written. */
static json_t *source_for(struct scripts *scripts, const char *hash, struct error *err) {
    const json_t *offset = json_object_get(scripts->writer->index.scripts, hash);
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    if (json_object_get(scripts->sources, hash))
        return json_object_get(scripts->sources, hash);
    if (offset && !spool_read(&scripts->writer->spool, json_integer_value(offset), &record, err))
        return NULL;
    struct span payload = offset ? record.payload : SPAN("");
    json_auto_t *parsed = json_loadb(payload.data, payload.len, JSON_DECODE_ANY, NULL);
    json_t *text =
        json_is_string(parsed) ? json_incref(parsed) : json_clean_span(payload, 3 * payload.len);
    json_t *source = json_pack("{so ss*}", "text", text, "cut",
                               offset ? json_text_at(record.fields, "cut") : SPOOL_CUT_ARCHIVE);
    json_object_set_new(scripts->sources, hash, source);
    return source;
}

static char *arguments_text(const struct script_call *call) {
    return json_is_string(call->arguments) ? memory_text(json_string_value(call->arguments))
                                           : json_compact(call->arguments);
}

/* Returns its {id, script}, and gives the first `note` of a script its source. */
static const json_t *write_script(struct scripts *scripts, const struct script_call *call,
                                  const char *cut, int64_t time_ms, json_t *note,
                                  struct error *err) {
    struct archive_writer *writer = scripts->writer;
    struct span text = json_span(call->source);
    struct digest key = crypto_digest(text);
    if (json_object_get(scripts->written, key.hex))
        return json_object_get(scripts->written, key.hex);
    AUTO_BYTES struct bytes masked = {.limit = MASKED_LIMIT};
    if (!(call->is_library
              ? masker_add_received(&writer->masker, text, &masked, err)
              : masker_add_sent(&writer->masker, &(struct sent_text){.text = text}, &masked, err)))
        return NULL;
    archive_trim(&masked, cut);
    struct digest id = crypto_digest(bytes_span(&masked));
    AUTO_FREE char *uri = memory_format(ARCHIVE_SCRIPT_URN "%s", id.hex);
    json_t *headers = warc_headers_new("resource", uri, time_ms, "text/javascript");
    archive_describe_record(writer, headers, json_pack("{sb}", "library", call->is_library), cut);
    if (!archive_write_resource(writer, headers, bytes_span(&masked), err))
        return NULL;
    if (!call->is_library && scripts->noted_bytes < NOTED_SOURCES_LIMIT) {
        json_put(note, "source", json_clean_span(bytes_span(&masked), NOTED_SOURCE_LIMIT));
        scripts->noted_bytes += MIN(masked.len, NOTED_SOURCE_LIMIT);
    }
    writer->counts.scripts += !call->is_library;
    json_t *about = json_pack("{ss so}", "id", id.hex, "script",
                              notes_line(bytes_span(&masked), PREVIEW_LIMIT));
    json_object_set_new(scripts->written, key.hex, about);
    return about;
}

static bool write_call(struct scripts *scripts, const json_t *fields,
                       const struct script_call *call, const char *source_cut, struct error *err) {
    struct archive_writer *writer = scripts->writer;
    int64_t time_ms = json_int_or(fields, "time", 0), seq = json_int_or(fields, "seq", 0);
    const char *cut = json_text_at(fields, "cut");
    json_auto_t *note = json_pack("{sI ss*}", "seq", (json_int_t)seq, "cut", cut ?: source_cut);
    const json_t *script = write_script(scripts, call, source_cut, time_ms, note, err);
    AUTO_FREE char *arguments = arguments_text(call);
    AUTO_BYTES struct bytes masked = {.limit = MASKED_LIMIT};
    if (!script || !masker_add_sent(&writer->masker,
                                    &(struct sent_text){.text = span_of(arguments)}, &masked, err))
        return false;
    archive_trim(&masked, cut);
    AUTO_FREE char *uri = memory_format(ARCHIVE_CALL_URN "%lld", (long long)seq);
    json_t *headers = warc_headers_new("resource", uri, time_ms, "application/json");
    archive_describe_record(writer, headers,
                            json_pack("{sI sO* sO sb}", "seq", (json_int_t)seq, "method",
                                      json_at(fields, "method"), "script", json_at(script, "id"),
                                      "library", call->is_library),
                            cut);
    if (!archive_write_resource(writer, headers, bytes_span(&masked), err))
        return false;
    if (call->is_library && !source_cut)
        return true;
    json_object_update(note, (json_t *)script);
    if (masked.len > strlen("[]"))
        json_put(note, "arguments", notes_line(bytes_span(&masked), 2 * PREVIEW_LIMIT));
    return archive_add_line(&writer->notes, json_incref(note), err);
}

static bool learn_call(struct scripts *scripts, const json_t *fields,
                       const struct script_call *call, const char *source_cut, struct error *err) {
    (void)fields;
    (void)source_cut;
    (void)err;
    AUTO_FREE char *arguments = call->is_library ? NULL : arguments_text(call);
    masker_learn_sent(&scripts->writer->masker, &(struct sent_text){.text = span_of(arguments)});
    return true;
}

typedef bool call_fn(struct scripts *scripts, const json_t *fields, const struct script_call *call,
                     const char *source_cut, struct error *err);

static bool each_call(struct archive_writer *writer, bool only_with_arguments, call_fn *visit,
                      struct error *err) {
    json_auto_t *sources = json_object(), *written = json_object();
    struct scripts scripts = {writer, sources, .written = written};
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    for (size_t i = 0; i < writer->index.calls.count; i++) {
        if (!spool_read(&writer->spool, writer->index.calls.items[i], &record, err))
            return false;
        if (only_with_arguments && !record.payload.len)
            continue;
        const json_t *source = source_for(&scripts, json_text_or(record.fields, "hash", ""), err);
        if (!source)
            return false;
        AUTO_SCRIPT_CALL struct script_call call =
            script_call_read(json_at(source, "text"), record.payload);
        if (!visit(&scripts, record.fields, &call, json_text_at(source, "cut"), err))
            return false;
    }
    return true;
}

bool script_records_learn(struct archive_writer *writer, struct error *err) {
    return each_call(writer, true, learn_call, err);
}

bool script_records_write(struct archive_writer *writer, struct error *err) {
    return each_call(writer, false, write_call, err);
}
