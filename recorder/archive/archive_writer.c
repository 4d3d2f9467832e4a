#include "recorder/archive/archive_writer.h"

#include "base/memory.h"
#include "base/text.h"
#include "recorder/warc/wacz.h"

#include <sys/param.h>

static bool is_cut_by_limit(const char *cut) {
    return text_equals(cut, SPOOL_CUT_BODY) || text_equals(cut, SPOOL_CUT_ARCHIVE);
}

void archive_describe_record(struct archive_writer *writer, json_t *headers, json_t *metadata,
                             const char *cut) {
    json_auto_t *own = metadata;
    if (cut) {
        const char *reason = text_equals(cut, SPOOL_CUT_OPEN) ? "disconnect" : "unspecified";
        headers_add(headers, "WARC-Truncated",
                    json_string(is_cut_by_limit(cut) ? "length" : reason));
        json_put(own, "cut", json_clean(cut));
        writer->counts.cut++;
    }
    AUTO_FREE char *text = json_dumps(own, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (json_object_size(own))
        headers_add(headers, ARCHIVE_METADATA, json_string(text));
}

bool archive_write_resource(struct archive_writer *writer, json_t *headers, struct span content,
                            struct error *err) {
    json_auto_t *own = headers;
    struct cdxj_entry entry = {own, .filename = WACZ_WARC_NAME,
                               .mime = headers_find(own, "Content-Type")};
    headers_add(own, "WARC-Payload-Digest", json_sprintf("sha256:%s", crypto_digest(content).hex));
    if (!warc_write(writer->warc, own, content, NULL, &entry.place, err))
        return false;
    json_array_append_new(writer->index_lines, cdxj_line(&entry));
    return true;
}

bool archive_add_line(struct bytes *lines, json_t *value, struct error *err) {
    json_auto_t *own = value;
    AUTO_FREE char *text = json_compact(own);
    return bytes_format(lines, err, "%s\n", text);
}

void archive_trim(struct bytes *masked, const char *cut) {
    if (is_cut_by_limit(cut))
        masked->len -= MIN(masked->len, SPOOL_OVERHANG);
}
