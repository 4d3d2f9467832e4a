#include "recorder/report.h"

#include "base/crypto.h"
#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/narrate.h"

EMBED_TEXT(report_style, "recorder/report.css");
EMBED_TEXT(report_script, "recorder/report.js");

struct page {
    struct bytes *out;
    struct error err; /* its kind is set once the page is full */
};

static void add(struct page *page, const char *html) {
    bytes_add(page->out, span_of(html), &page->err);
}

/* The only way for a value into the page, so that all of them stay text. */
static void fill(struct page *page, const char *template, const json_t *values) {
    narrate_fill(page->out, template, values, text_add_html, &page->err);
}

static void add_head(struct page *page, const json_t *session) {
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
    fill(page,
         "<title>Session {id}</title><h1>What the agent did as {identity}</h1><p "
         "class=soft>Session {id}</p>\n",
         session);
}

static void add_notices(struct page *page, const json_t *session, const struct summary *summary) {
    json_auto_t *counts = json_pack(
        "{so* so* so*}", "supplied", summary->supplied ? json_integer(summary->supplied) : NULL,
        "gaps", summary->gaps ? json_integer(summary->gaps) : NULL, "leftOut",
        summary->rows_left_out ? json_integer(summary->rows_left_out) : NULL);
    fill(page,
         "[<p class=notice><b>Responses supplied by the agent's client: {supplied}.</b> At those "
         "moments the "
         "screen may show things that the site never sent. They are flagged in the timeline.</p>]"
         "[<p class=notice><b>Gaps in the video: {gaps}.</b> They are flagged in the timeline.</p>]"
         "[<p class=notice>The timeline is cut short. {leftOut} further entries are in "
         "actions.jsonl.</p>]",
         counts);
    if (text_equals(json_text_at(session, "status"), "ERROR"))
        fill(page,
             "<p class=notice><b>The session did not end normally</b> ({endReason})[: "
             "{endMessage}].</p>",
             session);
}

static void add_facts(struct page *page, const json_t *session, const json_t *policy,
                      const struct summary *summary) {
    json_auto_t *facts = json_deep_copy(session);
    AUTO_FREE char *policy_text = json_pretty(policy);
    json_put(facts, "duration",
             json_string(narrate_position(json_int_or(session, "usage.durationMs", 0)).text));
    json_put(facts, "outcome", json_string(narrate_ending(json_text_or(session, "endReason", ""))));
    json_put(facts, "refusalCount", json_integer(summary->refusals));
    json_put(facts, "policyHash", json_string(crypto_digest(span_of(policy_text)).hex));
    fill(page,
         "<table><tr><th>Who<td>The holder of the key <b>{key}</b>, acting as the identity "
         "<b>{identity}</b>"
         "<tr><th>Allowed by<td>The policy at the end of this report[, applied by the key "
         "<b>{policyApplied.key}</b> at "
         "{policyApplied.time}][<br>The agent's key was made by the key <b>{keyIssuer}</b>]"
         "<tr><th>When (UTC)<td>[{startedAt} to ]{endedAt}, lasting {duration}"
         "<tr><th>Outcome<td>{status}: {outcome}. Refusals: {refusalCount}"
         "[<tr><th>Browser<td>{browser.version}, {browser.viewport.width} &times; "
         "{browser.viewport.height}]"
         "[<tr><th>Stored login<td>Profile {context.id}, version {context.version}]"
         "[<tr><th>Saved as<td>Profile {context.id}, version {context.savedVersion}]"
         "[<tr><th>The client's labels<td><code>{userMetadata}</code>]"
         "<tr><th>Policy's SHA-256<td><code>{policyHash}</code></table>\n",
         facts);
}

struct listing {
    const char *title, *head, *row, *if_empty;
};

static void add_listing(struct page *page, const struct listing *listing, const json_t *items) {
    bytes_format(page->out, &page->err, "<h2>%s</h2>", listing->title);
    if (!json_array_size(items)) {
        bytes_format(page->out, &page->err, "<p class=soft>%s</p>\n", listing->if_empty);
        return;
    }
    bytes_format(page->out, &page->err, "<table><thead><tr>%s<tbody>", listing->head);
    for (size_t i = 0; i < json_array_size(items); i++)
        fill(page, listing->row, json_array_get(items, i));
    add(page, "</table>\n");
}

static json_t *sites_with(const json_t *session, const char *count) {
    json_t *sites = json_array(), *site;
    size_t index;
    json_array_foreach (json_object_get(session, "sites"), index, site)
        if (json_int_or(site, count, 0))
            json_array_append(sites, site);
    return sites;
}

static json_t *as_row(const json_t *entry) {
    static const char *const flags[][2] = {{"fulfill", "supplied by the client"},
                                           {"video.gap", "gap"},
                                           {"note", "the agent's own claim"}};
    AUTO_FREE char *sentence = narrate_entry(entry);
    const char *time = json_text_or(entry, "time", "");
    int64_t ms = json_int_or(entry, "ms", 0);
    json_t *row = json_pack(
        "{sI ss so so sO* so*}", "ms", (json_int_t)ms, "position", narrate_position(ms).text,
        "clock",
        json_clean_span((struct span){time + strnlen(time, 11), strlen(time) > 19 ? 8 : 0}, 8),
        "sentence", json_clean_span(span_of(sentence), 16 * KIB), "actor", json_at(entry, "actor"),
        "refused", narrate_is_refusal(entry) ? json_string("refused") : NULL);
    for (size_t i = 0; i < COUNT(flags); i++)
        if (text_equals(json_text_at(entry, "type"), flags[i][0]))
            json_put(row, "flag", json_string(flags[i][1]));
    if (text_equals(json_text_at(entry, "source"), "page"))
        json_put(row, "observed", json_string("\xe2\x80\xa0"));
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

static void add_timeline(struct page *page, const json_t *session, const struct summary *summary,
                         struct span stills) {
    add(page, "<h2>Timeline</h2><p class=soft>Routine traffic and protocol commands are in "
              "actions.jsonl. A &dagger; marks "
              "what was observed inside the page, which a script could influence. <span "
              "class=screen>Click a row to see "
              "that moment.</span></p><section>");
    if (json_at(session, "video.durationMs"))
        add(page,
            "<div class=player><video src=video.mp4 controls preload=metadata></video></div>");
    add(page, "<table><thead><tr><th>Video<th>UTC<th>Who<th>What<th>Just after<tbody>\n");
    size_t index;
    json_t *entry;
    json_array_foreach (summary->rows, index, entry) {
        json_auto_t *row = as_row(entry);
        fill(page,
             "<tr data-ms={ms}><td class=when><a href=\"video.mp4\">{position}</a><td "
             "class=when>{clock}<td class=who>{actor}"
             "<td class=what>[<span class='tag refused'>{refused}</span> ][<span class='tag "
             "flagged'>{flag}</span> ]"
             "{sentence}[ <span class=soft>{observed}</span>]<td>",
             row);
        struct span still = take_still(&stills, json_int_or(entry, "seq", 0));
        if (still.len)
            bytes_format(page->out, &page->err,
                         "<img alt='The screen' src=\"data:image/jpeg;base64,%.*s\">",
                         (int)still.len, still.data);
        add(page, "\n");
    }
    add(page, "</table></section>");
}

bool report_write(const json_t *session, const json_t *policy, const struct summary *summary,
                  struct span stills, struct bytes *out, struct error *err) {
    static const struct listing
        reached = {"Sites reached", "<th>Host<th>Connections", "<tr><td>{host}<td>{connections}",
                   "None."},
        refused = {"Sites refused", "<th>Host<th>Attempts<th>Rule",
                   "<tr><td class=refused>{host}<td>{refusals}<td>{rule}", "None."},
        files = {"Files", "<th>Kind<th>Name<th>Bytes<th>Verdict<th>SHA-256",
                 "<tr><td class=who>{kind}<td><bdi>{name}</bdi>[<br><code "
                 "class=soft>{path}</code>]<td class=who>{size}"
                 "<td>{verdict}[: {reason}]<td><code>{sha256}</code>",
                 "None."},
        extensions = {"Extensions", "<th>Name<th>Version<th>Open to the agent<th>SHA-256",
                      "<tr><td>{name}<br><bdi "
                      "class=soft>{title}</bdi><td>{version}<td>{drive}<td><code>{sha256}</code>",
                      "None."},
        people = {"Human interventions", "<th>Video<th>What",
                  "<tr data-ms={ms}><td class=when>{position}<td class=what>{sentence}", "None."};
    struct page page = {.out = out};
    json_auto_t *reached_sites = sites_with(session, "connections"),
                *refused_sites = sites_with(session, "refusals");
    json_auto_t *interventions = json_array();
    for (size_t i = 0; i < json_array_size(summary->interventions); i++)
        json_array_append_new(interventions, as_row(json_array_get(summary->interventions, i)));
    add_head(&page, session);
    add_notices(&page, session, summary);
    add_facts(&page, session, policy, summary);
    if (json_at(session, "browser.extensions"))
        add_listing(&page, &extensions, json_at(session, "browser.extensions"));
    add_listing(&page, &reached, reached_sites);
    add_listing(&page, &refused, refused_sites);
    add_listing(&page, &files, summary->files);
    add_listing(&page, &people, interventions);
    add_timeline(&page, session, summary, stills);
    AUTO_FREE char *policy_text = json_pretty(policy);
    add(&page, "<h2>Policy</h2><pre>");
    text_add_html(out, span_of(policy_text), &page.err);
    add(&page, "</pre><p class=soft>This page is part of a sealed bundle, and proves nothing by "
               "itself. Check the bundle "
               "with <code>vitrine verify</code> and the operator's public key.</p>\n");
    *err = page.err;
    return !page.err.kind || error_prefix(err, "the report");
}
