#include "identity/policy/file_rules.h"

#include "base/memory.h"
#include "base/text.h"

#include <magic.h>

/* libmagic names text by the language that its first lines resemble, which says little. */
#define ANY_TEXT "any-text"
#define DATA_TEXT "data-text" /* but no web page or shell script */
#define ZIPPED " application/zip"
#define PROGRAMS                                                                     \
    "application/x-executable application/x-pie-executable application/x-sharedlib " \
    "application/x-dosexec application/vnd.microsoft.portable-executable "           \
    "application/x-mach-binary"
#define OFFICE "application/vnd.openxmlformats-officedocument."
#define OLD_OFFICE " application/CDFV2 application/x-ole-storage"

/* What libmagic may call a file of each kind; the first is its proper type. */
static const struct kind {
    const char *extensions, *types;
} kinds[] = {
    {"pdf", "application/pdf"},
    {"csv", "text/csv " DATA_TEXT},
    {"tsv", "text/tab-separated-values " DATA_TEXT},
    {"txt log md", "text/plain " ANY_TEXT},
    {"json jsonl", "application/json " DATA_TEXT},
    {"ipynb", "application/x-ipynb+json " ANY_TEXT},
    {"xml", "application/xml " ANY_TEXT},
    {"html htm", "text/html " ANY_TEXT},
    {"ics", "text/calendar " DATA_TEXT},
    {"eml", "message/rfc822 " ANY_TEXT},
    {"png", "image/png"},
    {"jpg jpeg", "image/jpeg"},
    {"gif", "image/gif"},
    {"webp", "image/webp"},
    {"svg", "image/svg+xml text/xml text/plain"},
    {"tif tiff", "image/tiff"},
    {"mp3", "audio/mpeg"},
    {"mp4", "video/mp4 video/x-m4v audio/x-m4a video/quicktime"},
    {"zip", "application/zip"},
    {"gz tgz", "application/gzip"},
    {"tar", "application/x-tar"},
    {"docx", OFFICE "wordprocessingml.document" ZIPPED},
    {"xlsx", OFFICE "spreadsheetml.sheet" ZIPPED},
    {"pptx", OFFICE "presentationml.presentation" ZIPPED},
    {"doc", "application/msword" OLD_OFFICE},
    {"xls", "application/vnd.ms-excel" OLD_OFFICE},
    {"odt", "application/vnd.oasis.opendocument.text" ZIPPED},
    {"ods", "application/vnd.oasis.opendocument.spreadsheet" ZIPPED},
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

static bool entry_covers_kind(const char *entry, const struct kind *kind) {
    struct span types = span_of(kind->types), proper = span_cut(&types, ' ');
    if (!strchr(entry, '/'))
        return kind == kind_of(entry);
    return text_ends(entry, "/*") ? strncmp(proper.data, entry, strlen(entry) - 1) == 0
                                  : span_equals(proper, entry);
}

static bool entry_covers(const char *entry, const char *extension) {
    const struct kind *kind = kind_of(extension);
    return kind ? entry_covers_kind(entry, kind) : span_equals_nocase(span_of(extension), entry);
}

bool file_rules_check_type(json_t *value, struct error *err) {
    struct span given = span_trim(json_span(value));
    char entry[100];
    span_copy(span_from(given, span_starts(given, "*.") ? 2 : span_starts(given, ".")), entry,
              sizeof entry);
    text_lower(entry);
    bool known = *entry && !entry[strspn(entry, "abcdefghijklmnopqrstuvwxyz0123456789")];
    for (size_t i = 0; i < COUNT(kinds); i++)
        known |= entry_covers_kind(entry, &kinds[i]);
    if (!known)
        return error_set(
            err, ERR_INVALID,
            "write one extension, such as \"pdf\", or a common media type, such as \"image/*\"");
    return json_string_set(value, entry) == 0;
}

bool file_rules_allow_name(const struct file_rules *rules, const char *name, size_t count,
                           struct error *err) {
    if (!rules->allow)
        return error_set(err, ERR_DENIED, "the policy's %s.allow is false", rules->section);
    if ((int64_t)count >= rules->max_files)
        return error_set(err, ERR_DENIED, "the session has reached %s.maxFiles, which is %lld",
                         rules->section, (long long)rules->max_files);
    if (!rules->types.items || !name)
        return true;
    for (size_t i = 0; i < rules->types.count; i++)
        if (entry_covers(rules->types.items[i], extension_of(name)))
            return true;
    return error_set(err, ERR_DENIED, "its name's type, \"%.20s\", is not in %s.types",
                     extension_of(name), rules->section);
}

bool file_rules_allow_size(const struct file_rules *rules, int64_t size, struct error *err) {
    if (size <= rules->max_bytes)
        return true;
    return error_set(err, ERR_TOO_LARGE, "it is larger than %s.maxBytes, which is %lld",
                     rules->section, (long long)rules->max_bytes);
}

struct identified {
    char type[128], encoding[64], extensions[256];
    bool is_tiny; /* under two bytes, which libmagic calls binary */
};

static bool ask_magic(magic_t magic, int fd, int flags, char *out, size_t size) {
    if (magic_setflags(magic, flags) != 0 || lseek(fd, 0, SEEK_SET) != 0)
        return false;
    const char *answer = magic_descriptor(magic, fd);
    text_copy(out, size, answer);
    return answer != NULL;
}

static bool identify(int fd, struct identified *out, struct error *err) {
    magic_t magic = magic_open(MAGIC_NONE);
    bool ok = magic && magic_load(magic, NULL) == 0 &&
              ask_magic(magic, fd, MAGIC_MIME_TYPE, out->type, sizeof out->type) &&
              ask_magic(magic, fd, MAGIC_MIME_ENCODING, out->encoding, sizeof out->encoding) &&
              ask_magic(magic, fd, MAGIC_EXTENSION, out->extensions, sizeof out->extensions);
    if (magic)
        magic_close(magic);
    return ok || error_set(err, ERR_DENIED,
                           "libmagic could not tell its type; is libmagic-mgc installed?");
}

static bool fits_kind(const struct identified *content, const struct kind *kind) {
    bool is_text = !text_equals(content->encoding, "binary") ||
                   text_starts(content->type, "text/") || content->is_tiny;
    if (lists(kind->types, ' ', content->type))
        return true;
    if (!is_text)
        return false;
    bool is_active = lists("text/html text/x-shellscript", ' ', content->type);
    return lists(kind->types, ' ', ANY_TEXT) || (lists(kind->types, ' ', DATA_TEXT) && !is_active);
}

/* Most formats are unknown to libmagic, or are a ZIP, JSON or XML file to it. So under an extension
 * that the table lacks, only a program under a name that programs do not have is refused. */
static bool fits_extension(const struct identified *content, const char *extension) {
    const struct kind *kind = kind_of(extension);
    if (kind)
        return fits_kind(content, kind);
    if (!lists(PROGRAMS, ' ', content->type))
        return true;
    return lists("exe dll sys so elf out run appimage dylib node", ' ', extension) ||
           lists(content->extensions, '/', extension);
}

/* Without a name, the content alone has to show that it is of a listed type. */
static bool fits_entry(const struct identified *content, const char *entry) {
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (entry_covers_kind(entry, &kinds[i]) && fits_kind(content, &kinds[i]))
            return true;
    return lists(content->extensions, '/', entry);
}

bool file_rules_allow_content(const struct file_rules *rules, const char *name, int fd,
                              struct error *err) {
    struct identified content = {.is_tiny = lseek(fd, 0, SEEK_END) < 2};
    if (!rules->types.items)
        return true;
    if (!identify(fd, &content, err))
        return false;
    if (name && fits_extension(&content, extension_of(name)))
        return true;
    if (name)
        return error_set(err, ERR_DENIED,
                         "its content is %s, which its name and %s.types do not allow",
                         content.type, rules->section);
    for (size_t i = 0; i < rules->types.count; i++)
        if (fits_entry(&content, rules->types.items[i]))
            return true;
    return error_set(err, ERR_DENIED, "its content is %s, which %s.types does not allow",
                     content.type, rules->section);
}
