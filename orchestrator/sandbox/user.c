#include "orchestrator/sandbox/user.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <grp.h>
#include <pwd.h>

#define TRIES 512

/* The first range lies above what systemd, useradd and directory services give out. The second is
 * for a container with 65,536 ids, and lies between systemd's greeters and its dynamic users. */
static const struct { uint32_t first, count; } ranges[] = {{2013265920, 1U << 26}, {60706, 478}};

/* Whether a line's last field is a count, and `id` is among that many from the field `start` on. */
static bool lists(struct span table, char separator, size_t start, uid_t id) {
    while (table.len) {
        struct span line = span_cut(&table, '\n'), fields[3];
        for (size_t i = 0; i < COUNT(fields); i++) {
            line = span_trim(line);
            fields[i] = span_cut(&line, separator);
        }
        int64_t first = 0, count = 0;
        if (text_to_number(fields[start], 0, UINT32_MAX, &first) &&
            text_to_number(fields[2], 0, UINT32_MAX, &count) && id >= first && id < first + count)
            return true;
    }
    return false;
}

static bool is_mapped(const struct user_facts *facts, uid_t id) {
    return lists(facts->uid_map, ' ', 0, id) && lists(facts->gid_map, ' ', 0, id);
}

uid_t user_choose(uint32_t seed, const struct user_facts *facts) {
    for (size_t i = 0; i < COUNT(ranges); i++) {
        for (uint32_t step = 0; step < TRIES; step++) {
            uid_t id = ranges[i].first + (seed % ranges[i].count + step) % ranges[i].count;
            if (is_mapped(facts, id) && !lists(facts->subuid, ':', 1, id) &&
                !lists(facts->subgid, ':', 1, id) && !facts->has_account(id))
                return id;
        }
    }
    return 0;
}

static bool has_account(uid_t id) {
    return getpwuid(id) || getgrgid(id);
}

uid_t user_for_folder(const char *data_folder) {
    static const char *const paths[] = {"/proc/self/uid_map", "/proc/self/gid_map", "/etc/subuid",
                                        "/etc/subgid"};
    struct bytes texts[COUNT(paths)];
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct error absent;
        texts[i] = (struct bytes){.limit = 16 * MIB};
        file_read_path(paths[i], &texts[i], &absent);
    }
    AUTO_FREE char *whole = file_absolute_path(data_folder);
    struct digest hash = crypto_digest(span_of(whole));
    hash.hex[8] = '\0';
    struct user_facts facts = {bytes_span(&texts[0]), bytes_span(&texts[1]), bytes_span(&texts[2]),
                               bytes_span(&texts[3]), has_account};
    uid_t id = user_choose((uint32_t)strtoul(hash.hex, NULL, 16), &facts);
    for (size_t i = 0; i < COUNT(texts); i++)
        bytes_clear(&texts[i]);
    return id;
}
