#include "recorder/evidence/summary.h"

#include "base/memory.h"
#include "base/text.h"
#include "recorder/archive/notes.h"
#include "recorder/evidence/bag.h"
#include "recorder/log/action_log.h"
#include "recorder/log/flag.h"
#include "recorder/log/narrate.h"

void summary_init(struct summary *summary) {
    *summary = (struct summary){.sites = json_object(),
                                .files = json_array(),
                                .flags = json_array(),
                                .habits = json_object(),
                                .rows = json_array(),
                                .hosts = json_object()};
    findings_init(&summary->findings);
}

void summary_clear(struct summary *summary) {
    json_decref(summary->start);
    json_decref(summary->sites);
    json_decref(summary->files);
    json_decref(summary->flags);
    json_decref(summary->habits);
    json_decref(summary->notes);
    json_decref(summary->rows);
    json_decref(summary->hosts);
    json_decref(summary->typing);
    findings_clear(&summary->findings);
}

static char *site_name(const json_t *entry) {
    return memory_format("%s:%d", json_text_or(entry, "host", ""),
                         (int)json_int_or(entry, "port", 0));
}

static void count_at(json_t *site, const char *count) {
    json_object_set_new(site, count, json_integer(json_int_or(site, count, 0) + 1));
}

/* Sessions are searched by the hosts that they reached. So those have room of their own, which
 * refusals and the ports of one host cannot fill. */
static void add_site(struct summary *summary, const json_t *entry) {
    const char *host = json_text_or(entry, "host", "");
    bool refused = narrate_is_refusal(entry);
    bool is_new_host = !refused && !json_object_get(summary->hosts, host) &&
                       json_object_size(summary->hosts) < SUMMARY_MAX_SITES;
    if (is_new_host)
        json_object_set_new(summary->hosts, host, json_true());
    AUTO_FREE char *name = site_name(entry);
    json_t *site = json_object_get(summary->sites, name);
    if (!site && (is_new_host || json_object_size(summary->sites) < SUMMARY_MAX_SITES))
        json_object_set_new(summary->sites, name,
                            site =
                                json_pack("{ss sO* si si}", "host", host, "port",
                                          json_at(entry, "port"), "connections", 0, "refusals", 0));
    summary->connections_left_out += !site;
    count_at(site, refused ? "refusals" : "connections");
    if (refused || !json_at(site, "rule"))
        json_object_set(site, "rule", json_object_get(entry, "rule"));
}

static void add_failure(struct summary *summary, const json_t *entry) {
    AUTO_FREE char *name = site_name(entry);
    count_at(json_object_get(summary->sites, name), "failures");
}

static void add_file(struct summary *summary, const json_t *entry) {
    static const char *const kept[] = {"id", "name", "size", "sha256", "verdict", "reason", "path"};
    if (!json_at(entry, "path") && summary->files_not_kept++ >= BAG_MAX_FILES_NOT_KEPT)
        return;
    json_t *file = json_pack("{sO*}", "kind", json_object_get(entry, "type"));
    for (size_t i = 0; i < COUNT(kept); i++)
        json_object_set(file, kept[i], json_object_get(entry, kept[i]));
    json_array_append_new(summary->files, file);
}

static void add_request(struct summary *summary, const json_t *entry) {
    struct habits habits =
        habits_of_request(json_text_or(entry, "method", ""), json_text_or(entry, "url", ""));
    summary->requests++;
    for (size_t kind = 0; kind < HABIT_KINDS; kind++) {
        const char *habit = habits.of[kind];
        if (*habit && !json_object_get(summary->habits, habit) &&
            summary->habit_counts[kind] < HABITS_MAX)
            summary->habit_counts[kind] +=
                !json_object_set_new(summary->habits, habit, json_true());
    }
}

/* Typing with pauses gives an entry for each stretch, which a reader wants as one. */
static bool join_typing(json_t *before, const json_t *entry) {
    if (!before || !json_at(entry, "continues") ||
        !json_at(before, "masked") != !json_at(entry, "masked") ||
        json_string_length(json_at(before, "text")) > 4 * KIB)
        return false;
    if (json_at(before, "text"))
        json_put(before, "text",
                 json_sprintf("%s%s", json_text_or(before, "text", ""),
                              json_text_or(entry, "text", "")));
    json_object_set(before, "lastSeq", json_at(entry, "seq"));
    return true;
}

static bool has_note(const struct summary *summary, struct span line) {
    span_cut(&line, ':'); /* seq is the first field */
    struct span seq = span_cut(&line, ',');
    return seq.len && json_object_getn(summary->notes, seq.data, seq.len);
}

void summary_add(struct summary *summary, struct span line) {
    if (action_line_is(line, "command") && !span_contains(line, "\"refused\":") &&
        !has_note(summary, line))
        return; /* most lines, so they are not parsed */
    json_auto_t *entry = json_loadb(line.data, line.len, JSON_ALLOW_NUL, NULL);
    const char *type = json_text_or(entry, "type", "");
    notes_join(summary->notes, entry);
    if (text_equals(type, "session.start") && !summary->start)
        summary->start = json_incref(entry);
    if (text_equals(type, "egress"))
        add_site(summary, entry);
    if (text_equals(type, "egress.failure"))
        add_failure(summary, entry);
    if (text_equals(type, "download") || text_equals(type, "upload"))
        add_file(summary, entry);
    if (text_equals(type, "request"))
        add_request(summary, entry);
    if (text_equals(type, "flag"))
        flag_add_brief(summary->flags, entry);
    summary->downloads += text_equals(type, "download");
    summary->refusals += narrate_is_refusal(entry);
    summary->supplied += text_equals(type, "fulfill");
    summary->divergences += text_equals(type, "divergence");
    summary->gaps += text_equals(type, "video.gap");
    if (join_typing(summary->typing, entry))
        return;
    findings_add(&summary->findings, entry);
    if (narrate_is_routine(entry))
        return;
    if (!text_has_word("request command", type)) {
        json_decref(summary->typing);
        summary->typing = text_equals(type, "input") ? json_incref(entry) : NULL;
    }
    if (json_array_size(summary->rows) < SUMMARY_MAX_ROWS ||
        text_has_word("session.end flag", type))
        json_array_append(summary->rows, entry);
    else
        summary->rows_left_out++;
}
