/* The input is a list of edits to a sealed export of two sessions, or to the bytes of its ZIP. It
 * verifies only if it is still that export, or one whole session of it. What may differ is what
 * minisign leaves unsigned: a signature file's first line, and its last newline. */
#include "recorder/evidence/bag.h"
#include "recorder/evidence/verify.h"
#include "tests/fuzz/fuzz.h"

#include <sys/stat.h>

#define BAG_FILE_COUNT 7
#define FILE_COUNT (2 * BAG_FILE_COUNT + 2)
#define MAX_EDITS 24

struct export {
    struct minisign_secret key;
    size_t count;
    struct file {
        char path[96], text[KIB];
        size_t len;
        mode_t type;
    } files[FILE_COUNT + MAX_EDITS];
};

/* Takes `text`. */
static struct file *add(struct export *export, const char *bag, const char *name, char *text) {
    struct file *file = &export->files[export->count++];
    *file = (struct file){.len = strlen(text), .type = S_IFREG};
    snprintf(file->path, sizeof file->path, "%s%s", bag, name);
    TEXT_SET(file->text, text);
    free(text);
    return file;
}

static struct digest hash_of(const struct file *file) {
    return crypto_digest(span_of(file->text));
}

static struct digest add_bag(struct export *export, const char *id) {
    AUTO_FREE char *bag = memory_format("%s/", id);
    AUTO_FREE char *line =
        memory_format("{\"seq\":1,\"type\":\"session.end\",\"prev\":\"%064d\"}", 0);
    struct file *log = add(export, bag, BAG_ACTIONS, memory_format("%s\n", line));
    struct file *session = add(
        export, bag, BAG_SESSION,
        memory_format("{\"formatVersion\":1,\"id\":\"%s\",\"log\":{\"entries\":1,\"head\":\"%s\"}}",
                      id, crypto_digest(span_of(line)).hex));
    struct file *declaration =
        add(export, bag, BAG_DECLARATION, memory_text("BagIt-Version: 1.0\n"));
    struct file *info = add(export, bag, BAG_INFO, memory_format("External-Identifier: %s\n", id));
    struct file *manifest = add(export, bag, BAG_MANIFEST,
                                memory_format("%s  " BAG_ACTIONS "\n%s  " BAG_SESSION "\n",
                                              hash_of(log).hex, hash_of(session).hex));
    struct file *tags =
        add(export, bag, BAG_TAG_MANIFEST,
            memory_format("%s  " BAG_DECLARATION "\n%s  " BAG_INFO "\n%s  " BAG_MANIFEST "\n",
                          hash_of(declaration).hex, hash_of(info).hex, hash_of(manifest).hex));
    add(export, bag, BAG_SIGNATURE, minisign_sign(&export->key, span_of(tags->text), id));
    return hash_of(tags);
}

static const struct export *sealed_export(void) {
    static struct export export;
    if (export.count)
        return &export;
    assert(sodium_init() >= 0);
    minisign_from_seed((unsigned char[crypto_sign_SEEDBYTES]){1}, &export.key);
    struct digest a = add_bag(&export, "a"), b = add_bag(&export, "b");
    struct file *index = add(
        &export, "", BAG_INDEX,
        memory_format(
            "{\"sessions\":[{\"id\":\"a\",\"sha256\":\"%s\"},{\"id\":\"b\",\"sha256\":\"%s\"}]}",
            a.hex, b.hex));
    add(&export, "", BAG_INDEX_SIGNATURE,
        minisign_sign(&export.key, span_of(index->text), "index"));
    return &export;
}

static size_t take_place(struct span *in, size_t bound) {
    size_t high = fuzz_byte(in);
    return (high << 8 | fuzz_byte(in)) % bound;
}

static void splice_text(struct file *file, struct span *in) {
    size_t at = take_place(in, file->len + 1), cut = fuzz_byte(in) % (file->len - at + 1);
    struct span added = fuzz_take(in, fuzz_byte(in));
    if (file->len - cut + added.len > sizeof file->text)
        return;
    memmove(file->text + at + added.len, file->text + at + cut, file->len - at - cut);
    memcpy(file->text + at, added.data, added.len);
    file->len += added.len - cut;
}

static void edit(struct export *export, struct span *in) {
    unsigned kind = fuzz_byte(in) % 7;
    struct file *file = &export->files[fuzz_byte(in) % export->count];
    if (kind == 0)
        splice_text(file, in);
    if (kind == 1)
        *file = export->files[--export->count];
    if (kind == 2)
        export->files[export->count++] = *file;
    if (kind == 3)
        span_copy(fuzz_take(in, fuzz_byte(in)), file->path, sizeof file->path);
    if (kind == 4)
        file->path[0] = (char)fuzz_byte(in);
    if (kind == 5)
        file->type = fuzz_byte(in) % 2 ? S_IFLNK : S_IFDIR;
    if (kind == 6 && export->count > BAG_FILE_COUNT)
        export->count = BAG_FILE_COUNT;
}

static struct span signed_part(const struct file *file) {
    struct span text = {file->text, file->len};
    if (!text_ends(file->path, ".minisig"))
        return text;
    span_cut(&text, '\n');
    text.len -= text.len && text.data[text.len - 1] == '\n';
    return text;
}

/* Whether its files are `count` sealed ones from `first` on, and no more. */
static bool holds_just(const struct export *export, size_t first, size_t count) {
    size_t files = 0, found = 0;
    for (const struct file *file = export->files; file < export->files + export->count; file++)
        files += file->type != S_IFDIR && file->path[0] && !text_ends(file->path, "/");
    for (size_t i = first; i < first + count; i++) {
        const struct file *sealed = &sealed_export()->files[i];
        bool present = false;
        for (const struct file *file = export->files; file < export->files + export->count;
             file++) {
            /* It may have been zipped again, from a folder further up or down. */
            const char *name = strchr(sealed->path, '/');
            present |= file->type == S_IFREG &&
                       text_ends(file->path, name ? name + 1 : sealed->path) &&
                       fuzz_same(signed_part(file), signed_part(sealed));
        }
        found += present;
    }
    return found == count && files == count;
}

static bool verifies(struct span zip) {
    AUTO_FD int fd = fuzz_file(zip);
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", fd);
    struct error err = {0};
    json_auto_t *verdict = verify_bundle(path, &sealed_export()->key.public, 1, &err);
    bool ok = json_bool_or(verdict, "ok", false);
    if (verdict)
        assert(ok == !json_array_size(json_at(verdict, "problems")));
    else
        fuzz_check_error(&err);
    return ok;
}

static void check_changed_bytes(struct bytes *zip, struct span in) {
    size_t directory = (size_t)((char *)memmem(zip->data, zip->len, "PK\1\2", 4) - zip->data);
    while (in.len) {
        size_t at = take_place(&in, zip->len);
        zip->data[at] = (char)fuzz_byte(&in);
    }
    if (!verifies(bytes_span(zip)))
        return;
    for (size_t i = 0; i < BAG_FILE_COUNT; i++) {
        struct span text = signed_part(&sealed_export()->files[i]);
        assert(memmem(zip->data, zip->len, text.data, text.len));
        /* Some tools go by the name before the content, others by the one in the directory. */
        const char *path = sealed_export()->files[i].path;
        assert(memmem(zip->data, directory, path, strlen(path)));
        assert(fuzz_holds(span_from(bytes_span(zip), directory), path));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span in = fuzz_input(data, size);
    struct export export = *sealed_export();
    bool bytewise = fuzz_byte(&in) % 2;
    if (bytewise)
        export.count = BAG_FILE_COUNT;
    for (int i = 0; !bytewise && i < MAX_EDITS && in.len && export.count; i++)
        edit(&export, &in);
    struct fuzz_entry entries[COUNT(export.files)];
    for (size_t i = 0; i < export.count; i++) {
        const struct file *file = &export.files[i];
        entries[i] = (struct fuzz_entry){file->path, file->type, {file->text, file->len}};
    }
    AUTO_BYTES struct bytes zip = {.limit = MIB};
    fuzz_archive(entries, export.count, true, &zip);
    if (size <= 1)
        assert(verifies(bytes_span(&zip)));
    else if (bytewise)
        check_changed_bytes(&zip, in);
    else if (verifies(bytes_span(&zip)))
        assert(holds_just(&export, 0, FILE_COUNT) || holds_just(&export, 0, BAG_FILE_COUNT) ||
               holds_just(&export, BAG_FILE_COUNT, BAG_FILE_COUNT));
    return 0;
}
