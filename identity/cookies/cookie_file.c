#include "identity/cookies/cookie_file.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/cookies/cookie.h"

#include <ctype.h>

#define HTTP_ONLY_MARK "#HttpOnly_"

enum column { DOMAIN, SUBDOMAINS, PATH, SECURE, EXPIRES, NAME, VALUE, COLUMNS };

struct reading {
    const struct text_list *keep;
    int64_t now_seconds;
    json_t *cookies, *origins, *skipped;
};

static void skip(struct reading *reading, int64_t line, const char *name, const char *reason) {
    if (json_array_size(reading->skipped) < COOKIE_JAR_LIMIT)
        json_array_append_new(reading->skipped,
                              json_pack("{so* so* ss}", "line", line ? json_integer(line) : NULL,
                                        "name", name ? json_clean_span(span_of(name), 60) : NULL,
                                        "reason", reason));
}

static void take_cookie(struct reading *reading, int64_t line, const json_t *given) {
    struct error err;
    json_auto_t *cookie = cookie_normalise(given, &err);
    const char *name = json_text_at(given, "name");
    if (!cookie) /* with a separator in it, the name may be a whole header line, value and all */
        skip(reading, line, name && strpbrk(name, "=; \t") ? NULL : name, err.message);
    else if (cookie_has_expired(cookie, reading->now_seconds))
        skip(reading, line, name, "it has expired");
    else if (!cookie_domain_is_kept(reading->keep, json_text_at(cookie, "domain")))
        skip(reading, line, name, "its domain is not in the policy's cookies.keep");
    else
        json_array_append(reading->cookies, cookie);
}

/* Pasting turns tabs into runs of spaces. The value comes last, and may be empty or hold spaces. */
static size_t split_line(struct span line, struct span *cells) {
    bool tabs = span_contains(line, "\t");
    size_t count = 0;
    while (line.data && count < VALUE) {
        line = tabs ? line : span_trim(line);
        cells[count++] = span_trim(span_cut(&line, tabs ? '\t' : ' '));
    }
    cells[VALUE] = line.data ? span_trim(line) : SPAN("");
    return count + 1;
}

static bool is_flag(struct span cell) {
    return span_equals_nocase(cell, "true") || span_equals_nocase(cell, "false");
}

/* wget adds the port to a host, though a cookie goes to every port. It writes an IPv6 address
 * without brackets, so there a last group that reads as a port cannot be told from one. */
static struct span without_port(struct span domain) {
    struct url url = url_split(domain);
    bool is_host_and_port =
        url.host.data == domain.data && url.host.len + 1 + url.port.len == domain.len;
    if (!is_host_and_port || !url.port.len || !url_port(&url))
        return domain;
    bool is_bare_ipv6 = span_contains(url.host, ":") && !span_starts(url.host, "[");
    return is_bare_ipv6 ? domain : url.host;
}

static void read_line(struct reading *reading, int64_t number, struct span line) {
    while (line.len && isspace((unsigned char)line.data[0]))
        line = span_from(line, 1);
    size_t mark = strlen(HTTP_ONLY_MARK);
    bool http_only =
        line.len > mark && span_equals_nocase((struct span){line.data, mark}, HTTP_ONLY_MARK);
    if (!line.len || (line.data[0] == '#' && !http_only))
        return;
    struct span cells[COLUMNS];
    if (split_line(span_from(line, http_only ? mark : 0), cells) < COLUMNS ||
        !is_flag(cells[SUBDOMAINS]) || !is_flag(cells[SECURE])) {
        skip(reading, number, NULL,
             "it is not the 7 fields of cookies.txt: domain, TRUE or FALSE, path, TRUE or FALSE, "
             "expiry, name, value");
        return;
    }
    cells[DOMAIN] = without_port(cells[DOMAIN]);
    static const char *const keys[COLUMNS] = {"domain",  NULL,   "path", "secure",
                                              "expires", "name", "value"};
    json_auto_t *given = json_pack("{sb sb}", "httpOnly", http_only, "hostOnly",
                                   span_equals_nocase(cells[SUBDOMAINS], "false"));
    for (size_t i = 0; i < COLUMNS; i++) {
        if (keys[i] &&
            json_object_set_new(given, keys[i], json_stringn(cells[i].data, cells[i].len)) < 0) {
            skip(reading, number, NULL, "it is not UTF-8; save the file as UTF-8");
            return;
        }
    }
    take_cookie(reading, number, given);
}

/* The parser keeps no places, so this finds the line on which each item of the cookie list starts.
 */
static json_t *item_lines(struct span text, bool is_state) {
    json_t *lines = json_array();
    int line = 1, depth = 0, list_depth = is_state ? 2 : 1;
    bool in_list = !is_state, item_due = false;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        line += c == '\n';
        if (isspace((unsigned char)c))
            continue;
        if (item_due && in_list && c != ']')
            json_array_append_new(lines, json_integer(line));
        if (c == '"' && is_state && depth == 1)
            in_list = span_starts(span_from(text, i), "\"cookies\"");
        for (i += c == '"'; c == '"' && i < text.len && text.data[i] != '"'; i++)
            i += text.data[i] == '\\';
        depth += (c == '[' || c == '{') - (c == ']' || c == '}');
        item_due = depth == list_depth && (c == '[' || c == ',');
    }
    return lines;
}

static bool is_list_of_objects(const json_t *list) {
    size_t index;
    json_t *item;
    json_array_foreach (list, index, item)
        if (!json_is_object(item))
            return false;
    return !list || json_is_array(list);
}

/* Checks only the outline of what Playwright writes, because the browser checks keys and values. */
static bool is_database(const json_t *database) {
    size_t index;
    json_t *store;
    json_array_foreach (json_at(database, "stores"), index, store)
        if (!json_text_at(store, "name") || !is_list_of_objects(json_at(store, "records")) ||
            !is_list_of_objects(json_at(store, "indexes")))
            return false;
    return json_text_at(database, "name") && json_int_or(database, "version", 0) > 0 &&
           json_is_array(json_at(database, "stores"));
}

static void take_origin(struct reading *reading, const json_t *given) {
    struct url url = url_split(json_span(json_object_get(given, "origin")));
    const char *name = json_text_at(given, "origin");
    json_auto_t *items = json_array(), *databases = json_array();
    struct host host;
    struct error err;
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(given, "localStorage"), index, item)
        if (json_text_at(item, "name") && json_text_at(item, "value"))
            json_array_append_new(items, json_pack("{sO sO}", "name", json_at(item, "name"),
                                                   "value", json_at(item, "value")));
    json_array_foreach (json_object_get(given, "indexedDB"), index, item)
        if (is_database(item))
            json_array_append(databases, item);
        else
            skip(reading, 0, name,
                 "one of its databases lacks a name, a version or well-formed stores; save the "
                 "file again with storageState({ indexedDB: true })");
    /* The browser writes an origin without its scheme's own port. */
    int port = url_port(&url) == (span_equals(url.scheme, "https") ? 443 : 80) ? 0 : url_port(&url);
    bool is_web = span_equals(url.scheme, "http") || span_equals(url.scheme, "https");
    if (!is_web || url.userinfo.data || !url_port(&url) || !host_parse(url.host, &host, &err))
        skip(reading, 0, NULL, "an entry of \"origins\" has no http or https origin");
    else if (!cookie_domain_is_kept(reading->keep, host.name))
        skip(reading, 0, name, "its host is not in the policy's cookies.keep");
    else if (json_array_size(items) || json_array_size(databases))
        json_array_append_new(
            reading->origins,
            json_pack("{so sO sO*}", "origin",
                      json_sprintf("%.*s://%s", (int)url.scheme.len, url.scheme.data,
                                   host_format(&host, port).text),
                      "localStorage", items, "indexedDB",
                      json_array_size(databases) ? databases : NULL));
}

static bool read_json(struct reading *reading, struct span text, struct error *err) {
    json_auto_t *document = json_read_document(text, err);
    if (!document)
        return false;
    json_auto_t *lines = item_lines(text, json_is_object(document));
    size_t index;
    json_t *item;
    if (json_text_at(document, "name"))
        take_cookie(reading, 1, document);
    json_array_foreach (json_is_object(document) ? json_object_get(document, "cookies") : document,
                        index, item)
        take_cookie(reading, json_integer_value(json_array_get(lines, index)), item);
    json_array_foreach (json_object_get(document, "origins"), index, item)
        take_origin(reading, item);
    return true;
}

json_t *cookie_file_read(struct span raw, const struct text_list *keep, int64_t now_seconds,
                         struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 2 * COOKIE_FILE_LIMIT};
    json_auto_t *result = json_pack("{s[] s[] s[]}", "cookies", "origins", "skipped");
    struct reading reading = {keep, now_seconds, json_at(result, "cookies"),
                              json_at(result, "origins"), json_at(result, "skipped")};
    if (!text_decode_file(raw, &text, err))
        return NULL;
    struct span rest = bytes_span(&text), start = span_trim(rest);
    bool is_json =
        span_starts(start, "{") || (span_starts(start, "[") && !span_starts(start, "[::"));
    if (is_json && !read_json(&reading, rest, err))
        return NULL;
    char line_end = span_contains(rest, "\n") ? '\n' : '\r';
    for (int64_t number = 1; !is_json && rest.len; number++)
        read_line(&reading, number, span_cut(&rest, line_end));
    const json_t *first = json_array_get(reading.skipped, 0);
    if (json_array_size(reading.cookies) > COOKIE_JAR_LIMIT)
        error_set(err, ERR_TOO_LARGE, "the file holds more than %d cookies; export fewer sites",
                  COOKIE_JAR_LIMIT);
    else if (json_array_size(reading.cookies) || json_array_size(reading.origins))
        return json_incref(result);
    else if (first)
        error_set(err, ERR_INVALID,
                  "no cookies could be imported; %zu were skipped, the first at line %lld: %s",
                  json_array_size(reading.skipped), (long long)json_int_or(first, "line", 1),
                  json_text_at(first, "reason"));
    else
        error_set(
            err, ERR_INVALID,
            "the file holds no cookies; export them again while logged in, as cookies.txt or JSON");
    return NULL;
}
