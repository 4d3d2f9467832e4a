#include "recorder/evidence/report.h"

#include "base/crypto.h"
#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/evidence/report_findings.h"
#include "recorder/log/narrate.h"

EMBED_TEXT(report_style, "recorder/evidence/report.css");
EMBED_TEXT(report_script, "recorder/evidence/report.js");

static void add_head(struct report_page *page, const json_t *session) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)report_script, strlen(report_script));
    AUTO_FREE char *encoded = crypto_base64(hash, sizeof hash);
    bytes_format(
        page->out, &page->err,
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport "
        "content='width=device-width'>\n"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; "
        "media-src 'self' file:; style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
        "<style>%s</style><script>%s</script>\n",
        encoded, report_style, report_script);
    report_page_add(page, "<title>Session ");
    report_page_add_text(page, span_of(json_text_or(session, "id", "")));
    report_page_fill(
        page,
        "</title><h1>What the agent did as {identity}</h1><p class='soft brief'>With the key "
        "<b>{key}</b>, until {endedAt}, lasting {duration}. {status}: {outcome}."
        "[ <b>It saved the stored login {context.id} as version {context.savedVersion}.</b>]</p>\n",
        session);
}

static void add_flags(struct report_page *page, const json_t *flags) {
    size_t index;
    json_t *flag;
    json_array_foreach (flags, index, flag) {
        bytes_format(page->out, &page->err,
                     "<p class='notice flag'><b><a href=#entry-%lld>Flagged</a>:</b> ",
                     (long long)json_int_or(flag, "seq", 0));
        report_page_fill(page, "{message}</p>\n", flag);
    }
}

static void add_notices(struct report_page *page, const json_t *session,
                        const struct summary *summary) {
    json_auto_t *counts = json_pack(
        "{so* so* so*}", "supplied", summary->supplied ? json_integer(summary->supplied) : NULL,
        "gaps", summary->gaps ? json_integer(summary->gaps) : NULL, "leftOut",
        summary->rows_left_out ? json_integer(summary->rows_left_out) : NULL);
    add_flags(page, summary->flags);
    report_page_add(page, "<div class=notices>");
    report_page_fill(
        page,
        "[<p class=notice><b>Responses supplied by the agent's client: {supplied}.</b> There "
        "the screen may show what the site never sent.</p>]"
        "[<p class=notice><b>Gaps in the video: {gaps}.</b> The timeline marks them.</p>]"
        "[<p class=notice><b>The timeline is cut short.</b> {leftOut} further entries are in "
        "actions.jsonl.</p>]",
        counts);
    json_put(counts, "divergences", json_integer(summary->divergences));
    json_object_set(counts, "of", json_at(session, "rerun.session"));
    report_page_fill(page,
                     "[<p class=notice><b>This is a re-run of {of}.</b> Every answer came from its "
                     "archive, and nothing "
                     "reached a site. Divergences: {divergences}.</p>]",
                     counts);
    if (json_bool_or(session, "archive.limitReached", false))
        report_page_add(page, "<p class=notice><b>The archive reached limits.archiveMb.</b> Later "
                              "content is <a href=#cut>cut</a> or missing.</p>");
    if (text_equals(json_text_at(session, "status"), "ERROR"))
        report_page_fill(
            page, "<p class=notice><b>The session did not end normally</b> ({endReason}).</p>",
            session);
    report_page_add(page, "</div>");
}

static json_t *facts_of(const json_t *session, const char *policy_text) {
    json_t *facts = json_deep_copy(session);
    json_put(facts, "duration",
             json_string(narrate_position(json_int_or(session, "usage.durationMs", 0)).text));
    json_put(facts, "outcome", json_string(narrate_ending(json_text_or(session, "endReason", ""))));
    json_put(facts, "policyHash", json_string(crypto_digest(span_of(policy_text)).hex));
    return facts;
}

static void add_facts(struct report_page *page, const json_t *facts) {
    report_page_fill(
        page,
        "<h2>Session {id}</h2>"
        "<table class=facts><tr><th>Who<td>The holder of the key <b>{key}</b>, acting as the "
        "identity "
        "<b>{identity}</b>"
        "<tr><th>Allowed by<td>The policy at the end of this report[, applied by the key "
        "<b>{policyApplied.key}</b> at "
        "{policyApplied.time}][<br>The agent's key was made by the key <b>{keyIssuer}</b>]"
        "<tr><th>When (UTC)<td>[{startedAt} to ]{endedAt}, lasting {duration}"
        "<tr><th>Outcome<td>{status}: {outcome}[ ({endMessage})]"
        "[<tr><th>Browser<td>{browser.version}, {browser.viewport.width} &times; "
        "{browser.viewport.height}]"
        "[<tr><th>Isolation<td>{browser.isolation}]"
        "[<tr><th>Stored login<td>Profile {context.id}, version {context.version}]"
        "[<tr><th>Saved as<td>Profile {context.id}, version {context.savedVersion}]"
        "[<tr><th>Archive<td>archive.wacz, in the mode <b>{archive.mode}</b>: {archive.requests} "
        "request{archive.requests:s}, "
        "{archive.responses} response{archive.responses:s}, {archive.messages} WebSocket "
        "message{archive.messages:s} and "
        "{archive.scripts} script{archive.scripts:s}, of which {archive.cut} cut]"
        "<tr><th>Policy's SHA-256<td><code>{policyHash}</code>",
        facts);
    const char *name;
    json_t *value;
    json_object_foreach (json_at(facts, "userMetadata"), name, value) {
        json_auto_t *label = json_pack("{ss sO}", "name", name, "value", value);
        report_page_fill(page, "<tr><th>The client's label<td>{name}: {value}", label);
    }
    report_page_add(page, "</table>\n");
}

static void add_extensions(struct report_page *page, const json_t *extensions) {
    if (!json_array_size(extensions))
        return;
    report_page_add(
        page,
        "<h2>Extensions</h2><table class=list><thead><tr><th>Name<th>Version<th>Open to the agent"
        "<th>SHA-256<tbody>");
    for (size_t i = 0; i < json_array_size(extensions); i++)
        report_page_fill(page,
                         "<tr><td>{name}<br><span class=soft>{title}</span><td>{version}<td>{drive}"
                         "<td><code>{sha256}</code>",
                         json_array_get(extensions, i));
    report_page_add(page, "</table>\n");
}

static void add_sites(struct report_page *page, const struct summary *summary) {
    if (!json_object_size(summary->sites))
        return;
    report_page_add(page,
                    "<section id=sites><h2>Sites</h2><table><thead><tr><th>Host and port<th>Allowed"
                    "<th>Refused<th>Rule<tbody>");
    const char *key;
    json_t *site;
    json_object_foreach (summary->sites, key, site)
        report_page_fill(page,
                         "<tr><td>{host}:{port}<td>{connections}[, of which {failures} failed]"
                         "<td>{refusals}<td>{rule}\n",
                         site);
    report_page_add(page, "</table>");
    if (summary->connections_left_out)
        bytes_format(page->out, &page->err,
                     "<p>And %lld more connections, which are in actions.jsonl.</p>",
                     (long long)summary->connections_left_out);
    report_page_add(page, "</section>\n");
}

static json_t *as_row(const json_t *entry) {
    static const char *const flags[][2] = {{"fulfill", "supplied by the client"},
                                           {"video.gap", "gap"},
                                           {"flag", "flag"},
                                           {"divergence", "divergence"},
                                           {"tool", "the agent's own claim"},
                                           {"note", "the agent's own claim"}};
    const char *time = json_text_or(entry, "time", "");
    json_t *row = json_pack(
        "{ss so sO* so*}", "position", narrate_position(narrate_moment(entry)).text, "clock",
        json_clean_span((struct span){time + strnlen(time, 11), strlen(time) > 19 ? 8 : 0}, 8),
        "actor", json_at(entry, "actor"), "refused",
        narrate_is_refusal(entry) ? json_string("refused") : NULL);
    for (size_t i = 0; i < COUNT(flags); i++)
        if (text_equals(json_text_at(entry, "type"), flags[i][0]))
            json_put(row, "flag", json_string(flags[i][1]));
    return row;
}

/* The newest still that follows an entry up to `seq`, of those not used yet. */
static struct span take_still(struct span *stills, int64_t seq) {
    static const char base64[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    struct span found = {0};
    while (stills->len) {
        struct span rest = *stills, jpeg = span_cut(&rest, '\n');
        int64_t number = 0;
        if (text_to_number(span_cut(&jpeg, ' '), 0, INT64_MAX, &number) && number > seq)
            break;
        if (rest.data && jpeg.len && strspn(jpeg.data, base64) == jpeg.len)
            found = jpeg;
        *stills = rest;
    }
    return found;
}

static void add_timeline(struct report_page *page, const json_t *session,
                         const struct summary *summary, struct span stills) {
    report_page_add(page,
                    "<h2>Timeline</h2><p class=soft>Routine traffic and protocol commands are in "
                    "actions.jsonl. A &dagger; marks "
                    "what was observed inside the page, which a script could influence. <span "
                    "class=screen>Click a row to see "
                    "that moment.</span></p><section>");
    if (json_at(session, "video.durationMs"))
        report_page_add(
            page,
            "<div class=player><video src=video.mp4 controls preload=metadata></video></div>");
    report_page_add(page,
                    "<table class='list "
                    "timeline'><thead><tr><th>Video<th>UTC<th>Who<th>What<th>Just after<tbody>\n");
    size_t index;
    json_t *entry;
    json_array_foreach (summary->rows, index, entry) {
        json_auto_t *row = as_row(entry);
        int64_t seq = json_int_or(entry, "seq", 0);
        bytes_format(page->out, &page->err, "<tr id=entry-%lld data-ms=%lld>", (long long)seq,
                     (long long)narrate_moment(entry));
        report_page_fill(page,
                         "<td class=when><a href=\"video.mp4\">{position}</a><td class=when>{clock}"
                         "<td class=who>{actor}<td class='what sentence'>"
                         "[<span class='tag refused'>{refused}</span> ][<span class='tag "
                         "flagged'>{flag}</span> ]",
                         row);
        report_page_add_sentence(page, entry);
        report_page_add(page, text_equals(json_text_at(entry, "source"), "page") ? " &dagger;<td>"
                                                                                 : "<td>");
        struct span still = take_still(&stills, json_int_or(entry, "lastSeq", seq));
        if (still.len)
            bytes_format(page->out, &page->err,
                         "<img alt='The screen' src=\"data:image/jpeg;base64,%.*s\">",
                         (int)still.len, still.data);
        report_page_add(page, "\n");
    }
    report_page_add(page, "</table></section>");
}

bool report_write(const json_t *session, const json_t *policy, const struct summary *summary,
                  struct span stills, struct bytes *out, struct error *err) {
    struct report_page page = {.out = out};
    AUTO_FREE char *policy_text = json_pretty(policy);
    json_auto_t *facts = facts_of(session, policy_text);
    add_head(&page, facts);
    add_notices(&page, session, summary);
    report_findings_add_overview(&page, &summary->findings);
    add_facts(&page, facts);
    add_extensions(&page, json_at(session, "browser.extensions"));
    report_findings_add_tables(&page, &summary->findings);
    add_sites(&page, summary);
    add_timeline(&page, session, summary, stills);
    report_page_add(&page, "<h2>Policy</h2><pre>");
    report_page_add_text(&page, span_of(policy_text));
    report_page_add(
        &page, "</pre><p class=soft>This page is part of a sealed bundle, and proves nothing by "
               "itself. Check the bundle "
               "with <code>vitrine verify</code> and the operator's public key.</p>\n");
    *err = page.err;
    return !page.err.kind || error_prefix(err, "the report");
}
