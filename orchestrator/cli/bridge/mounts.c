#include "orchestrator/cli/bridge/mounts.h"

#include "base/memory.h"
#include "base/text.h"

/* White space and backslashes are written as \040 and the like. */
static json_t *read_path(struct span field) {
    AUTO_FREE char *path = memory_format("%.*s", (int)field.len, field.data);
    char *out = path;
    for (const char *in = path; *in; out++) {
        bool is_escape = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(is_escape ? (in[1] & 3) << 6 | (in[2] & 7) << 3 | (in[3] & 7) : *in);
        in += is_escape ? 4 : 1;
    }
    *out = '\0';
    size_t len = strlen(path);
    while (len && path[len - 1] == '/')
        len--;
    return json_stringn_nocheck(path, len);
}

json_t *mounts_parse(struct span text) {
    enum { ID, PARENT, DEVICE, ROOT, POINT, FIELDS };
    json_t *mounts = json_object();
    while (text.len) {
        struct span line = span_cut(&text, '\n'), fields[FIELDS];
        size_t count = 0;
        while (count < FIELDS && line.len)
            fields[count++] = span_cut(&line, ' ');
        if (count == FIELDS)
            json_object_setn_new(mounts, fields[ID].data, fields[ID].len,
                                 json_pack("{ss% so so}", "device", fields[DEVICE].data,
                                           fields[DEVICE].len, "root", read_path(fields[ROOT]),
                                           "point", read_path(fields[POINT])));
    }
    return mounts;
}

const char *mounts_below(const char *path, const char *folder) {
    const char *rest = text_starts(path, folder) ? path + strlen(folder) : NULL;
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}
