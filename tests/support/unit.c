#include "tests/support/unit.h"

json_t *unit_json(const char *text) {
    AUTO_FREE char *copy = memory_text(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, JSON_DECODE_ANY, NULL);
    cr_assert_not_null(value, "not JSON: %s", copy);
    return value;
}

uint32_t unit_random(uint32_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 17;
    return *state ^= *state << 5;
}

struct scratch scratch_new(void) {
    struct scratch scratch = {"/tmp/vitrine-unit-XXXXXX", -1};
    cr_assert_not_null(mkdtemp(scratch.path));
    scratch.fd = open(scratch.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return scratch;
}

void scratch_remove(struct scratch *scratch) {
    struct error err;
    AUTO_FD int parent = open("/tmp", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    close(scratch->fd);
    cr_expect(file_remove_tree(parent, scratch->path + strlen("/tmp/"), &err));
}

json_t *unit_table(const char *name) {
    AUTO_FREE char *path = memory_format("tests/inputs/%s", name);
    AUTO_BYTES struct bytes text = {.limit = MIB};
    struct error err;
    cr_assert(file_read_path(path, &text, &err), "%s", err.message);
    json_t *rows = json_array();
    struct span rest = bytes_span(&text);
    for (span_cut(&rest, '\n'); rest.len;) {
        json_t *row = json_array();
        for (struct span line = span_cut(&rest, '\n'); line.data;)
            json_array_append_new(row, json_clean_span(span_cut(&line, '\t'), KIB));
        json_array_append_new(rows, row);
    }
    return rows;
}

const char *unit_cell(const json_t *row, size_t index) {
    return json_string_value(json_array_get(row, index));
}
