#include "orchestrator/server/api/cdp/protocol.h"

#include "base/memory.h"

#include <brotli/decode.h>
#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* A .pak file of version 5 has a head, then an id and an offset for each resource and for the end.
 * A compressed resource has two magic bytes, its plain size in six, and a Brotli stream. */
#define PAK_VERSION 5
#define PAK_HEAD 12
#define PAK_COUNT_AT 8
#define PAK_ROW 6
#define PACKED_MAGIC "\x1e\x9b"
#define PACKED_HEAD 8
/* Its id changes from build to build, so each resource of a likely size is tried. */
#define PLAIN_MIN (512 * KIB)
#define PLAIN_MAX (8 * MIB)

static size_t read_number(struct span file, size_t at, size_t width) {
    uint64_t number = 0;
    if (at + width <= file.len)
        memcpy(&number, file.data + at, width);
    return (size_t)le64toh(number);
}

static json_t *unpack(struct span packed) {
    size_t size = read_number(packed, 2, 6);
    if (!span_starts(packed, PACKED_MAGIC) || size < PLAIN_MIN || size > PLAIN_MAX)
        return NULL;
    AUTO_FREE char *plain = memory_new(size);
    if (BrotliDecoderDecompress(packed.len - PACKED_HEAD,
                                (const uint8_t *)packed.data + PACKED_HEAD, &size,
                                (uint8_t *)plain) != BROTLI_DECODER_RESULT_SUCCESS)
        return NULL;
    json_auto_t *found = json_loadb(plain, size, 0, NULL);
    return json_is_array(json_at(found, "domains")) ? json_incref(found) : NULL;
}

static json_t *search(struct span pak) {
    size_t count = read_number(pak, 0, 4) == PAK_VERSION ? read_number(pak, PAK_COUNT_AT, 2) : 0;
    json_t *found = NULL;
    for (size_t i = 0; i < count && !found; i++) {
        size_t offset_at = PAK_HEAD + i * PAK_ROW + 2;
        size_t start = read_number(pak, offset_at, 4),
               end = read_number(pak, offset_at + PAK_ROW, 4);
        if (start < end && end <= pak.len)
            found = unpack((struct span){pak.data + start, end - start});
    }
    return found;
}

static json_t *read_beside(const struct path *program, const char *name) {
    AUTO_FREE char *path = memory_format(
        "%.*s/%s", (int)(strrchr(program->text, '/') - program->text), program->text, name);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    size_t size = (size_t)status.st_size;
    char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return NULL;
    json_t *found = search((struct span){data, size});
    munmap(data, size);
    return found;
}

static json_t *read_installed(const struct sandbox_settings *settings) {
    static const struct {
        enum browser_engine engine;
        const char *file;
    } places[] = {{ENGINE_SHELL, "headless_lib_strings.pak"},
                  {ENGINE_SHELL, "headless_lib_data.pak"},
                  {ENGINE_FULL, "resources.pak"}};
    json_t *found = NULL;
    for (size_t i = 0; i < COUNT(places) && !found; i++) {
        struct path program;
        struct error err;
        if (programs_find_chromium(settings, places[i].engine, &program, &err))
            found = read_beside(&program, places[i].file);
    }
    return found;
}

static json_t *field(const char *name, const char *type) {
    return json_pack("{ss ss}", "name", name, "type", type);
}

/* Takes both lists, which may be NULL. */
static json_t *command(const char *name, const char *description, json_t *parameters,
                       json_t *returns) {
    return json_pack("{ss ss so* so*}", "name", name, "description", description, "parameters",
                     parameters, "returns", returns);
}

static json_t *own_domain(void) {
    json_t *timeout = field("timeoutSeconds", "integer");
    json_put(timeout, "optional", json_true());
    return json_pack(
        "{ss ss s[ooooo]}", "domain", "Vitrine", "description", "Answered by Vitrine itself.",
        "commands",
        command("getSession", "Returns the session, with its usage and the latest refusals.", NULL,
                json_pack("[oooo]", field("id", "string"), field("identity", "string"),
                          field("usage", "object"), field("refusals", "any"))),
        command("checkpoint", "Saves the profile now.", NULL,
                json_pack("[o]", field("version", "integer"))),
        command("fillSecret", "Types a secret over the focused field.",
                json_pack("[o]", field("name", "string")), NULL),
        command("requestHandoff", "Asks for a person, and returns once they hand control back.",
                json_pack("[oo]", field("reason", "string"), timeout),
                json_pack("[o]", field("key", "string"))),
        command("annotate", "Logs the agent's stated intent.",
                json_pack("[o]", field("text", "string")), NULL));
}

char *protocol_read(const struct sandbox_settings *settings) {
    json_auto_t *protocol = read_installed(settings);
    if (!protocol)
        return NULL;
    json_array_append_new(json_at(protocol, "domains"), own_domain());
    return json_compact(protocol);
}
