#include "recorder/log/habits.h"

#include "base/site.h"
#include "base/text.h"
#include "base/url.h"

#include <ctype.h>

#define SHORTEST_HEX_ID 7
#define SHORTEST_MIXED_ID 16

const char *const habit_kind_names[HABIT_KINDS] = {"site", "method", "path"};

/* Words such as v2, oauth2 and 2fa have one digit. */
static bool is_id(struct span segment) {
    size_t digits = 0, hex = 0, letters = 0;
    for (size_t i = 0; i < segment.len; i++) {
        unsigned char c = (unsigned char)segment.data[i];
        if (strchr("*{}<>[] ", c) || (!i && c == ':'))
            return true;
        digits += isdigit(c) != 0;
        hex += isxdigit(c) || c == '-';
        letters += isalpha(c) != 0;
    }
    if (!digits || !letters)
        return digits > 0;
    if (hex == segment.len && segment.len >= SHORTEST_HEX_ID)
        return true;
    return digits >= 3 && (digits >= letters || segment.len >= SHORTEST_MIXED_ID);
}

bool habits_add_general_path(struct bytes *out, struct span path, struct error *err) {
    struct span rest = path.len ? span_from(path, 1) : SPAN("");
    while (rest.data) {
        struct span segment = span_cut(&rest, '/');
        if (!bytes_add(out, SPAN("/"), err) ||
            !bytes_add(out, is_id(segment) ? SPAN(HABIT_ID) : segment, err))
            return false;
    }
    return true;
}

struct habits habits_of_site(const char *site) {
    struct habits habits = {0};
    if (*site)
        snprintf(habits.of[HABIT_SITE], HABIT_SIZE, "site %s", site);
    return habits;
}

struct habits habits_of_request(const char *method, const char *url) {
    struct site site = site_of_url(span_of(url));
    struct habits habits = habits_of_site(site.name);
    if (!site.name[0] || url_method_reads(method))
        return habits;
    AUTO_BYTES struct bytes path = {.limit = 200};
    struct error cut;
    habits_add_general_path(&path, url_split(span_of(url)).path, &cut);
    snprintf(habits.of[HABIT_METHOD], HABIT_SIZE, "method %.20s %s", method, site.name);
    snprintf(habits.of[HABIT_PATH], HABIT_SIZE, "path %.20s %s%.200s", method, site.name,
             bytes_span(&path).data);
    return habits;
}

enum habit_kind habit_kind_of(const char *habit) {
    struct span rest = span_of(habit), word = span_cut(&rest, ' ');
    enum habit_kind kind = HABIT_SITE;
    while (kind < HABIT_KINDS && !span_equals(word, habit_kind_names[kind]))
        kind++;
    return kind;
}
