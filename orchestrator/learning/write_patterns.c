#include "orchestrator/learning/write_patterns.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/net/path_pattern.h"
#include "recorder/log/habits.h"

#define NAME "{name}"
#define FEWEST_VARYING 3
#define MAX_SEGMENTS 12 /* in which names are looked for */
#define PATH_LIMIT 1500
#define SEVERAL (-1)

/* `writes` maps "METHOD ORIGIN PATH" to the one session that wrote there, or to SEVERAL. */
static void note_write(json_t *writes, const char *write, json_int_t session) {
    const json_t *known = json_object_get(writes, write);
    bool is_shared = known && json_integer_value(known) != session;
    json_object_set_new(writes, write, json_integer(is_shared ? SEVERAL : session));
}

bool write_patterns_add(json_t *writes, const char *method, const char *origin, struct span path,
                        size_t session) {
    AUTO_BYTES struct bytes general = {.limit = PATH_LIMIT};
    struct error too_long;
    bool is_whole = habits_add_general_path(&general, path, &too_long);
    /* To some servers, an id with an escaped slash in it is several segments. */
    bool fits = is_whole && path_is_within(bytes_span(&general), path);
    const char *text = bytes_span(&general).data;
    AUTO_FREE char *write =
        memory_format("%s %s %.*s%s", method, origin,
                      (int)(fits ? general.len : strcspn(text, "{")), text, fits ? "" : "*");
    note_write(writes, write, (json_int_t)session);
    return json_object_size(writes) <= WRITE_PATTERNS_MAX;
}

/* The write with NAME for the segment at `position`, or NULL if that cannot be a name. A path keeps
 * at least one word, or /login, /logout and /pay would allow /delete. */
static char *with_name_at(const char *write, size_t position) {
    const char *start = strrchr(write, ' ') + 1;
    for (size_t i = 0; start && i < position; i++)
        start = strchr(start + 1, '/');
    if (!start)
        return NULL;
    start++;
    size_t len = strcspn(start, "/");
    AUTO_FREE char *segment = memory_format("%.*s", (int)len, start);
    char *named = memory_format("%.*s" NAME "%s", (int)(start - write), write, start + len);
    bool has_word = false;
    for (const char *at = strrchr(named, ' '); (at = strchr(at, '/')); at++)
        has_word |= at[1] && !strchr("/{*", at[1]);
    if (len && has_word && !strchr(segment, '*') && !strcasestr(segment, "%2f"))
        return named;
    free(named);
    return NULL;
}

static json_t *generalise_at(const json_t *writes, size_t position) {
    json_auto_t *loners = json_object(); /* by pattern: the sessions with a value of their own */
    json_t *general = json_object(), *session;
    const char *write;
    json_object_foreach ((json_t *)writes, write, session) {
        AUTO_FREE char *named = with_name_at(write, position);
        AUTO_FREE char *number = json_compact(session);
        if (!named || json_integer_value(session) == SEVERAL)
            continue;
        if (!json_object_get(loners, named))
            json_object_set_new(loners, named, json_object());
        json_object_set_new(json_object_get(loners, named), number, json_true());
    }
    json_object_foreach ((json_t *)writes, write, session) {
        AUTO_FREE char *named = with_name_at(write, position);
        bool varies = json_object_size(json_object_get(loners, named)) >= FEWEST_VARYING;
        note_write(general, varies ? named : write, json_integer_value(session));
    }
    return general;
}

static int compare_urls(const json_t *a, const json_t *b, void *user) {
    (void)user;
    return strcmp(json_text_at(a, "url"), json_text_at(b, "url"));
}

json_t *write_patterns_finish(const json_t *writes) {
    json_auto_t *general = json_copy((json_t *)writes), *rules = json_object();
    for (size_t position = 0; position < MAX_SEGMENTS; position++) {
        json_auto_t *before = general;
        general = generalise_at(before, position);
    }
    const char *write;
    json_t *session;
    json_object_foreach (general, write, session) {
        struct span path = span_of(write), method = span_cut(&path, ' '),
                    origin = span_cut(&path, ' ');
        AUTO_FREE char *url = memory_format("%.*s%s", (int)origin.len, origin.data, path.data);
        if (!json_object_get(rules, url))
            json_object_set_new(rules, url, json_pack("{s[] ss}", "methods", "url", url));
        if (method.len)
            json_array_append_new(json_at(json_object_get(rules, url), "methods"),
                                  json_stringn(method.data, method.len));
    }
    return json_sorted_values(rules, SIZE_MAX, compare_urls, NULL);
}
