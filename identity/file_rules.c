#include "identity/file_rules.h"

#include "base/memory.h"
#include "base/text.h"

#include <magic.h>

#define PLAIN_TEXT "text/plain text/csv application/csv application/x-empty inode/x-empty"
#define OFFICE "application/vnd.openxmlformats-officedocument."
#define OLD_OFFICE " application/CDFV2 application/x-ole-storage"

/* What libmagic may call a file of each kind; the first is its proper type. For other extensions,
 * libmagic's own list is asked. */
static const struct kind {
    const char *extensions, *types;
} kinds[] = {
    {"pdf", "application/pdf"},
    {"csv", "text/csv " PLAIN_TEXT},
    {"tsv", "text/tab-separated-values " PLAIN_TEXT},
    {"txt log md", PLAIN_TEXT},
    {"json jsonl", "application/json application/x-ndjson text/plain"},
    {"xml", "application/xml text/xml text/plain"},
    {"html htm", "text/html application/xhtml+xml text/plain"},
    {"ics", "text/calendar"},
    {"eml", "message/rfc822 text/plain"},
    {"png", "image/png"},
    {"jpg jpeg", "image/jpeg"},
    {"gif", "image/gif"},
    {"webp", "image/webp"},
    {"svg", "image/svg+xml"},
    {"tif tiff", "image/tiff"},
    {"mp3", "audio/mpeg"},
    {"mp4", "video/mp4"},
    {"zip", "application/zip"},
    {"gz tgz", "application/gzip"},
    {"tar", "application/x-tar"},
    {"docx", OFFICE "wordprocessingml.document"},
    {"xlsx", OFFICE "spreadsheetml.sheet"},
    {"pptx", OFFICE "presentationml.presentation"},
    {"doc", "application/msword" OLD_OFFICE},
    {"xls", "application/vnd.ms-excel" OLD_OFFICE},
    {"odt", "application/vnd.oasis.opendocument.text"},
    {"ods", "application/vnd.oasis.opendocument.spreadsheet"},
    {"bin", "application/octet-stream"},
};

static bool lists(const char *list, char separator, const char *word) {
    for (struct span rest = span_of(list); rest.len;)
        if (span_equals_nocase(span_cut(&rest, separator), word))
            return true;
    return false;
}

static const char *extension_of(const char *name) {
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : "";
}

static const struct kind *kind_of(const char *extension) {
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (lists(kinds[i].extensions, ' ', extension))
            return &kinds[i];
    return NULL;
}

static bool entry_covers(const char *entry, const char *extension) {
    const struct kind *kind = kind_of(extension);
    if (!strchr(entry, '/'))
        return kind ? kind == kind_of(entry) : span_equals_nocase(span_of(extension), entry);
    struct span types = span_of(kind ? kind->types : ""), proper = span_cut(&types, ' ');
    if (text_ends(entry, "/*"))
        return strncmp(proper.data, entry, strlen(entry) - 1) == 0;
    return span_equals(proper, entry);
}

bool file_rules_check_type(json_t *value, struct error *err) {
    struct span given = span_trim(json_span(value));
    char entry[100];
    span_copy(span_from(given, span_starts(given, "*.") ? 2 : span_starts(given, ".")), entry,
              sizeof entry);
    text_lower(entry);
    bool known = *entry && !entry[strspn(entry, "abcdefghijklmnopqrstuvwxyz0123456789")];
    for (size_t i = 0; i < COUNT(kinds) && strchr(entry, '/'); i++) {
        char first[8];
        span_copy((struct span){kinds[i].extensions, strcspn(kinds[i].extensions, " ")}, first,
                  sizeof first);
        known |= entry_covers(entry, first);
    }
    if (!known)
        return error_set(
            err, ERR_INVALID,
            "write one extension, such as \"pdf\", or a common media type, such as \"image/*\"");
    return json_string_set(value, entry) == 0;
}

bool file_rules_admit(const json_t *policy, const char *section, const char *name, size_t count,
                      struct error *err) {
    const json_t *rules = json_object_get(policy, section),
                 *types = json_object_get(rules, "types");
    int64_t max_files = json_int_or(rules, "maxFiles", FILE_RULES_MAX_FILES);
    if (!json_bool_or(rules, "allow", true))
        return error_set(err, ERR_DENIED, "the policy's %s.allow is false", section);
    if ((int64_t)count >= max_files)
        return error_set(err, ERR_DENIED, "the session has reached %s.maxFiles, which is %lld",
                         section, (long long)max_files);
    for (size_t i = 0; name && i < json_array_size(types); i++)
        if (entry_covers(json_string_value(json_array_get(types, i)), extension_of(name)))
            return true;
    return !types || !name ||
           error_set(err, ERR_DENIED, "its name's type, \"%.20s\", is not in %s.types",
                     extension_of(name), section);
}

int64_t file_rules_max_bytes(const json_t *policy, const char *section) {
    return json_int_or(json_object_get(policy, section), "maxBytes",
                       text_equals(section, "uploads") ? FILE_RULES_MAX_UPLOAD
                                                       : FILE_RULES_MAX_DOWNLOAD);
}

bool file_rules_admit_size(const json_t *policy, const char *section, int64_t size,
                           struct error *err) {
    int64_t limit = file_rules_max_bytes(policy, section);
    return size <= limit ||
           error_set(err, ERR_TOO_LARGE, "it is larger than %s.maxBytes, which is %lld", section,
                     (long long)limit);
}

static bool identify(int fd, int flags, char *out, size_t size, struct error *err) {
    magic_t magic = magic_open(flags);
    const char *answer = magic && magic_load(magic, NULL) == 0 && lseek(fd, 0, SEEK_SET) == 0
                             ? magic_descriptor(magic, fd)
                             : NULL;
    text_copy(out, size, answer);
    if (magic)
        magic_close(magic);
    return answer || error_set(err, ERR_DENIED,
                               "libmagic could not tell its type; is libmagic-mgc installed?");
}

bool file_rules_admit_content(const json_t *policy, const char *section, const char *name, int fd,
                              struct error *err) {
    if (!json_object_get(json_object_get(policy, section), "types"))
        return true;
    const struct kind *kind = kind_of(extension_of(name));
    char type[128], extensions[128];
    if (!identify(fd, MAGIC_MIME_TYPE, type, sizeof type, err) ||
        (!kind && !identify(fd, MAGIC_EXTENSION, extensions, sizeof extensions, err)))
        return false;
    bool fits = kind
                    ? lists(kind->types, ' ', type)
                    : lists(extensions, '/', extension_of(name)) || text_equals(type, "text/plain");
    return fits ||
           error_set(err, ERR_DENIED, "its content is %s, which its name and %s.types do not allow",
                     type, section);
}
