#include "identity/net/path_pattern.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#include <ctype.h>

/* A named segment becomes these two, which no URL holds unescaped. */
#define ONE_CHARACTER '\1'
#define REST_OF_SEGMENT '\2'

static void decode_in_place(char *path, enum path_reading reading) {
    char *out = path;
    for (const char *at = path; *at; at++) {
        int c = url_escape_at((struct span){at, strnlen(at, 3)});
        if (c > 0 && (reading == PATH_LOOSE || isalnum(c) || c >= 0x80 || strchr("-._~ ", c))) {
            *out++ = (char)c;
            at += 2;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
}

static char *normalise(struct span given, enum path_reading reading) {
    AUTO_FREE char *path = memory_format("%.*s", (int)given.len, given.data ? given.data : "");
    decode_in_place(path, reading);
    if (reading == PATH_LOOSE) {
        decode_in_place(path, reading); /* a proxy and then a server may each decode once */
        text_lower(path);
        for (char *slash = path; (slash = strchr(slash, '\\'));)
            *slash = '/';
    }
    char *out = memory_new(strlen(path) + 2);
    size_t len = 0;
    for (struct span rest = span_of(path + (*path == '/')); rest.data;) {
        struct span segment = span_cut(&rest, '/');
        if (reading == PATH_LOOSE)
            segment = span_cut(&(struct span){segment.data, segment.len}, ';');
        if (span_equals(segment, "..")) {
            while (len && out[--len] != '/')
                continue;
        } else if (!span_equals(segment, ".") && (segment.len || reading == PATH_EXACT)) {
            out[len++] = '/';
            memcpy(out + len, segment.data, segment.len);
            len += segment.len;
        }
    }
    out[len] = len ? '\0' : '/';
    out[len + !len] = '\0';
    return out;
}

struct path_readings path_read(struct span path) {
    return (struct path_readings){{normalise(path, PATH_EXACT), normalise(path, PATH_LOOSE)}};
}

/* The length of the {name}, <name> or :name that starts `rest`, else 0. */
static size_t name_length(struct span rest, bool starts_segment) {
    if (rest.data[0] == '{' || rest.data[0] == '<') {
        const char *end = memchr(rest.data, rest.data[0] == '{' ? '}' : '>', rest.len);
        return end ? (size_t)(end - rest.data) + 1 : 0;
    }
    size_t len = 1;
    while (len < rest.len && (isalnum((unsigned char)rest.data[len]) || rest.data[len] == '_'))
        len++;
    return starts_segment && rest.data[0] == ':' && len > 1 ? len : 0;
}

struct path_readings path_read_pattern(struct span pattern) {
    AUTO_FREE char *out = memory_new(pattern.len + 1);
    size_t len = 0;
    while (pattern.len) {
        struct span name = {pattern.data, name_length(pattern, len && out[len - 1] == '/')};
        bool takes_the_rest = span_contains(name, "*") || span_contains(name, "...");
        if (name.len) {
            out[len++] = takes_the_rest ? '*' : ONE_CHARACTER;
            out[len++] = takes_the_rest ? '*' : REST_OF_SEGMENT;
        } else {
            out[len++] = pattern.data[0];
        }
        pattern = span_from(pattern, name.len ? name.len : 1);
    }
    return path_read((struct span){out, len});
}

void path_readings_clear(struct path_readings *readings) {
    for (enum path_reading reading = PATH_EXACT; reading < PATH_READINGS; reading++)
        free(readings->as[reading]);
}

static bool repeats(char token) {
    return token == '*' || token == REST_OF_SEGMENT;
}

static bool takes(const char *token, char c, enum pattern_reach reach, bool any_case) {
    if (*token == '*')
        return c != '/' || reach == PATTERN_WIDE || token[1] == '*' || !token[1];
    if (*token == ONE_CHARACTER || *token == REST_OF_SEGMENT)
        return c != '/';
    return any_case ? tolower((unsigned char)*token) == tolower((unsigned char)c) : *token == c;
}

/* It follows every place in the pattern at once, so no text can make it backtrack. */
static bool glob(const char *pattern, struct span text, enum pattern_reach reach, bool any_case) {
    size_t len = strlen(pattern);
    AUTO_FREE bool *reached = memory_new(len + 1);
    reached[0] = true;
    for (bool alive = true; alive; text = span_from(text, 1)) {
        for (size_t i = 0; i < len; i++)
            reached[i + 1] |= reached[i] && repeats(pattern[i]);
        if (!text.len || (len && reached[len - 1] && pattern[len - 1] == '*'))
            return reached[len];
        alive = reached[len] = false;
        for (size_t i = len; i-- > 0;) {
            bool taken = reached[i] && takes(pattern + i, text.data[0], reach, any_case);
            reached[i] = taken && repeats(pattern[i]);
            reached[i + 1] |= taken && !repeats(pattern[i]);
            alive |= taken;
        }
    }
    return false;
}

bool path_matches(const struct path_readings *pattern, enum pattern_reach reach,
                  const struct path_readings *path, enum path_reading reading) {
    AUTO_FREE char *with_slash =
        reading == PATH_LOOSE ? memory_format("%s/", path->as[reading]) : NULL;
    return glob(pattern->as[reading], span_of(path->as[reading]), reach, false) ||
           (with_slash && glob(pattern->as[reading], span_of(with_slash), reach, false));
}

bool path_is_within(struct span pattern, struct span path) {
    AUTO_READINGS struct path_readings wanted = path_read_pattern(pattern);
    AUTO_READINGS struct path_readings given = path_read(path);
    return path_matches(&wanted, PATTERN_NARROW, &given, PATH_EXACT) &&
           path_matches(&wanted, PATTERN_NARROW, &given, PATH_LOOSE);
}

bool pattern_matches_text(const char *pattern, struct span text, bool any_case) {
    return glob(pattern, text, PATTERN_WIDE, any_case);
}
