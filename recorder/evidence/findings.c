#include "recorder/evidence/findings.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "recorder/log/narrate.h"

/* A write that is repeated this often is likely an application saving its state. */
#define HOUSEKEEPING_REPEATS 3
#define SUBMIT_WITHIN_MS 1000
#define SENT_LIMIT 2000

void findings_init(struct findings *findings) {
    *findings = (struct findings){.refusals_by_kind = json_object(), .unapproved = json_object()};
    for (size_t i = 0; i < FINDING_KINDS; i++)
        findings->lists[i].groups = json_object();
}

void findings_clear(struct findings *findings) {
    for (size_t i = 0; i < FINDING_KINDS; i++)
        json_decref(findings->lists[i].groups);
    json_decref(findings->refusals_by_kind);
    json_decref(findings->unapproved);
    json_decref(findings->person);
    json_decref(findings->click);
    json_decref(findings->form);
}

static int64_t count_up(json_t *counts, const char *name, int step) {
    int64_t count = json_integer_value(json_object_get(counts, name)) + step;
    json_object_set_new(counts, name, json_integer(count));
    return count;
}

/* Entries with the same `words` share a group. Takes `words`. NULL if there is no room. */
static json_t *add_to(struct finding_list *list, json_t *entry, json_t *words) {
    json_auto_t *fresh = words;
    AUTO_FREE char *key = json_compact(words);
    json_t *group = json_object_get(list->groups, key);
    list->total++;
    if (!group && json_object_size(list->groups) >= FINDINGS_MAX_GROUPS) {
        list->left_out++;
        return NULL;
    }
    if (!group) {
        group = fresh;
        json_object_set(group, "entry", entry);
        json_object_set(list->groups, key, group);
    }
    count_up(group, "count", 1);
    return group;
}

static json_t *add_alone(struct finding_list *list, json_t *entry) {
    return add_to(list, entry, json_pack("{sI}", "number", (json_int_t)list->total));
}

/* Applications add the time to a URL to get past caches, bare or as "_". */
static bool defeats_caches(struct span parameter) {
    int64_t time;
    return text_to_number(span_from(parameter, span_starts(parameter, "_=") ? 2 : 0), 1000000000000,
                          9999999999999, &time);
}

/* A URL as {site, path}, apart so that a narrow line can keep the part that differs. */
static json_t *place_of(const json_t *entry, bool with_query) {
    struct url url = url_split(span_of(json_text_or(entry, "url", "")));
    AUTO_BYTES struct bytes path = {.limit = 16 * KIB};
    struct error err;
    bytes_add(&path, url.path, &err);
    const char *separator = "?";
    for (struct span rest = url.query; with_query && rest.len;) {
        struct span parameter = span_cut(&rest, '&');
        if (defeats_caches(parameter))
            continue;
        bytes_format(&path, &err, "%s%.*s", separator, (int)parameter.len, parameter.data);
        separator = "&";
    }
    AUTO_FREE char *site =
        memory_format("%.*s:%d", (int)url.host.len, url.host.data ?: "", url_port(&url));
    return json_pack("{so so}", "site", json_clean(site), "path",
                     json_clean_span(bytes_span(&path), 4 * KIB));
}

static bool came_before_sending(const char *error) {
    static const char *const starts[] = {"net::ERR_SOCKS_", "net::ERR_PROXY_", "net::ERR_CERT_"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (text_starts(error, starts[i]))
            return true;
    return false;
}

/* Counts the requests that wait for approval, by method and URL. With a `step` of -1, it returns
 * whether such a request was waiting. */
static bool track_waiting(struct findings *findings, const json_t *entry, int step) {
    AUTO_FREE char *key =
        memory_format("%s %s", json_text_or(entry, "method", ""), json_text_or(entry, "url", ""));
    if (!json_object_get(findings->unapproved, key) &&
        (step < 0 || json_object_size(findings->unapproved) >= FINDINGS_MAX_GROUPS))
        return false;
    if (!count_up(findings->unapproved, key, step))
        json_object_del(findings->unapproved, key);
    return true;
}

/* NULL if the site answered with success. "Unknown" says that it may have made the change. */
static json_t *failure_of(struct findings *findings, const json_t *entry) {
    int status = (int)json_int_or(entry, "status", 0);
    const char *error = json_text_or(entry, "error", "no answer was seen");
    if (text_equals(json_text_at(entry, "verdict"), "withhold"))
        return json_string("unknown: its answer was withheld");
    if (narrate_is_refusal(entry))
        return json_sprintf("not sent: refused by %s", json_text_or(entry, "rule", "a rule"));
    if (json_at(entry, "supplied"))
        return json_string("unknown: the client supplied the answer");
    if (json_at(entry, "from"))
        return json_string("unknown: answered inside the browser");
    if (status == 307 || status == 308)
        return json_sprintf("redirected: %d", status);
    if (status)
        return status < 400 ? NULL : json_sprintf("failed: %d", status);
    if (came_before_sending(error))
        return json_string("not sent: no connection");
    return track_waiting(findings, entry, -1) ? json_string("not sent: never approved")
                                              : json_sprintf("unknown: %s", error);
}

/* A person's clicks make the page send requests just as the agent's do. */
static json_t *author_of(const struct findings *findings, const json_t *entry) {
    if (json_at(entry, "byScript"))
        return json_string("by the agent's script");
    return findings->person
               ? json_sprintf("while %s had control", json_string_value(findings->person))
               : NULL;
}

/* A form's address often says little of what it does, and its button more. Other requests are
 * logged when they are answered, by when the last click may be a later one than their own. */
static void track_form(struct findings *findings, json_t *entry, const char *type) {
    if (text_equals(type, "submit") && json_at(entry, "url")) {
        bool follows =
            json_int_or(entry, "ms", 0) - json_int_or(findings->click, "ms", 0) <= SUBMIT_WITHIN_MS;
        json_decref(findings->form);
        findings->form = json_pack("{sO sO*}", "url", json_at(entry, "url"), "button",
                                   follows ? json_at(findings->click, "name") : NULL);
    }
    if (text_has_word("click drag key input select submit navigate", type)) {
        json_decref(findings->click);
        findings->click = text_equals(type, "click") ? json_incref(entry) : NULL;
    }
}

/* Writes to one place stay one group, which lists what each of them sent. */
static void add_sent(json_t *group, const json_t *entry) {
    const char *before = json_text_or(group, "sent", ""),
               *sent = json_text_at(entry, "content.sent");
    if (!sent || !group || strstr(before, sent))
        return;
    if (strlen(before) < SENT_LIMIT)
        json_put(group, "sent", json_sprintf("%s%s%s", before, *before ? "\n" : "", sent));
    else
        count_up(group, "sentLeftOut", 1);
}

static void add_content(struct findings *findings, json_t *entry) {
    if (json_at(entry, "content.script"))
        add_to(&findings->lists[FINDING_SCRIPT], entry,
               json_pack("{sO*}", "id", json_at(entry, "content.id")));
    if (json_at(entry, "content.cut"))
        add_to(&findings->lists[FINDING_CUT], entry,
               json_pack("{sO* sO}", "what",
                         json_at(entry, "content.place") ?: json_at(entry, "content.script"), "why",
                         json_at(entry, "content.cut")));
}

static void add_write(struct findings *findings, json_t *entry) {
    json_t *words = place_of(entry, true), *failure = failure_of(findings, entry);
    json_object_set(words, "method", json_at(entry, "method"));
    json_object_set_new(words, "by", author_of(findings, entry));
    if (json_equal(json_at(findings->form, "url"), json_at(entry, "url"))) {
        json_auto_t *form = take_json(&findings->form);
        json_object_set(words, "button", json_at(form, "button"));
    }
    json_put(words, "outcome", failure ?: json_incref(json_at(entry, "status")));
    json_t *group =
        add_to(&findings->lists[failure ? FINDING_FAILED_WRITE : FINDING_WRITE], entry, words);
    if (text_equals(json_text_at(entry, "method"), "DELETE"))
        json_object_set_new(group, "rank", json_integer(-1));
    else if (json_int_or(group, "count", 0) >= HOUSEKEEPING_REPEATS)
        json_object_set_new(group, "rank", json_integer(1));
    add_sent(group, entry);
}

/* Entries about files, secrets and commands have a reason that may name its key of the policy. */
static json_t *rule_in(const char *reason) {
    static const char *const sections[] = {"uploads.", "downloads.", "secrets."};
    for (size_t i = 0; i < COUNT(sections); i++) {
        const char *key = strstr(reason, sections[i]);
        if (key && key > reason && key[-1] == ' ')
            return json_clean_span((struct span){key, strcspn(key, " ,;")}, 100);
    }
    return NULL;
}

static void add_refusal(struct findings *findings, json_t *entry) {
    static const char *const kinds[][3] = {
        {"egress", "connection", "{host}:{port}"},
        {"request", "request", "{method} {site}{path}"},
        {"approval", "approval", "{method} {site}{path}"},
        {"upload", "upload", "{name}"},
        {"download", "download", "{name}"},
        {"secret", "secret", "{secret}"},
        {"command", "command", "{method}[ {url}]"},
        {"navigate", "page", "{url}"},
        {"client.connect", "client", "{origin}"},
        {NULL, "other", "{type}"},
    };
    const char *const(*kind)[3] = kinds;
    while ((*kind)[0] && !text_equals((*kind)[0], json_text_at(entry, "type")))
        kind++;
    json_auto_t *values = place_of(entry, true);
    json_object_update(values, entry);
    AUTO_BYTES struct bytes subject = {.limit = 64 * KIB};
    struct error err;
    narrate_fill(&subject, (*kind)[2], values, bytes_add, &err);
    const char *reason = json_text_at(entry, "refused")
                             ?: json_text_or(entry, "reason", json_text_or(entry, "remedy", ""));
    json_t *rule = json_incref(json_at(entry, "rule")) ?: rule_in(reason);
    bool by_person = text_equals(json_text_at(entry, "type"), "approval");
    json_t *group =
        add_to(&findings->lists[FINDING_REFUSAL], entry,
               json_pack("{ss so so* ss sO*}", "kind", (*kind)[1], "subject",
                         json_clean_span(bytes_span(&subject), 4 * KIB), "rule", rule, "reason",
                         reason, "person", by_person ? json_at(entry, "key") : NULL));
    if (json_int_or(group, "count", 0) != 1)
        return;
    json_put(group, "rank", json_integer(count_up(findings->refusals_by_kind, (*kind)[1], 1)));
    json_put(group, "grounds", json_incref(json_at(group, "rule") ?: json_at(group, "reason")));
}

static void add_secret(struct findings *findings, json_t *entry) {
    json_t *words = place_of(entry, false);
    json_object_set(words, "secret", json_at(entry, "secret"));
    json_put(words, "use",
             json_string(text_equals(json_text_at(entry, "use"), "fill") ? "typed at" : "sent to"));
    add_to(&findings->lists[FINDING_SECRET], entry, words);
}

static void add_file(struct findings *findings, json_t *entry) {
    json_t *group = add_alone(&findings->lists[FINDING_FILE], entry);
    bool accepted = text_equals(json_text_at(entry, "verdict"), "allow");
    json_object_set_new(group, "rank", json_integer(!accepted));
    const char *failure = narrate_is_refusal(entry) ? "refused" : "failed";
    json_object_set_new(group, "outcome", json_string(accepted ? "accepted" : failure));
}

static void add_human_act(struct findings *findings, json_t *entry) {
    bool decides = text_has_word("takeover approval session.end", json_text_or(entry, "type", ""));
    json_object_set_new(add_alone(&findings->lists[FINDING_HUMAN_ACT], entry), "rank",
                        json_integer(!decides));
}

static void add_traffic(struct findings *findings, json_t *entry, bool is_approval) {
    const char *verdict = json_text_or(entry, "verdict", "");
    if (is_approval && !text_equals(verdict, "withdraw")) /* which has a `request` entry too */
        track_waiting(findings, entry, text_equals(verdict, "wait") ? 1 : -1);
    if (json_int_or(entry, "status", 0) == 101)
        add_sent(add_to(&findings->lists[FINDING_SOCKET], entry, place_of(entry, false)), entry);
    else if (!narrate_is_read(entry) && (!is_approval || narrate_is_refusal(entry)))
        add_write(findings, entry);
}

void findings_add(struct findings *findings, json_t *entry) {
    const char *type = json_text_or(entry, "type", "");
    if (text_equals(type, "takeover")) {
        json_decref(findings->person);
        findings->person = text_equals(json_text_at(entry, "change"), "take")
                               ? json_string(json_text_or(entry, "key", ""))
                               : NULL;
    }
    track_form(findings, entry, type);
    add_content(findings, entry);
    if (text_has_word("request approval", type))
        add_traffic(findings, entry, text_equals(type, "approval"));
    if (text_equals(type, "input") &&
        text_has_word("terminal editor", json_text_or(entry, "role", "")))
        add_alone(&findings->lists[FINDING_CODE], entry);
    if (narrate_is_refusal(entry))
        add_refusal(findings, entry);
    else if (text_equals(type, "secret"))
        add_secret(findings, entry);
    if (text_has_word("upload download", type))
        add_file(findings, entry);
    if (text_equals(json_text_at(entry, "actor"), "operator") && !narrate_is_routine(entry))
        add_human_act(findings, entry);
}

static int compare(const json_t *a, const json_t *b, const char *path) {
    int64_t first = json_int_or(a, path, 0), second = json_int_or(b, path, 0);
    return (first > second) - (first < second);
}

static int by_rank(const json_t *a, const json_t *b, void *user) {
    (void)user;
    return compare(a, b, "rank") ?: compare(a, b, "entry.seq");
}

json_t *findings_foremost(const struct finding_list *list, size_t limit) {
    return json_sorted_values(list->groups, limit, by_rank, NULL);
}
