#include "recorder/evidence/report_findings.h"

#include "base/memory.h"
#include "recorder/log/narrate.h"

#define PLACE "<span class=main><span class=soft>{site}</span>{path}</span>"
#define BUTTON "after a click on &ldquo;{button}&rdquo;"
#define WRITE_LINE                                                  \
    "<span class=lead>{method}</span>"                              \
    "<span class=main><span class=soft>{site}</span>{path}[ <span " \
    "class=sent>{sent}</span>]</span>"                              \
    "[<span class=tail>" BUTTON "</span>]"                          \
    "[<span class='tail flagged'>{by}</span>]"
#define SENT                                                                         \
    "[<div class=sent>{sent}</div>][<div class=soft>and {sentLeftOut} more, in the " \
    "timeline</div>]"
#define WRITE_HEAD "<th>Request<th>Outcome"
#define WRITE_ROW \
    "<td class=what>{method} {site}{path}[, " BUTTON "][ <span class=flagged>{by}</span>]" SENT
#define TYPED "[<code>{entry.text}</code>][<i>hidden text, as {entry.reason}</i>]"

/* A `line` or `row` of NULL is the entry's sentence. */
static const struct topic {
    const char *id, *title;
    size_t lines; /* its share of the overview; with none, it has only its table */
    bool if_any;  /* an empty list is left out of the overview */
    const char *line, *note, *head, *row;
} topics[FINDING_KINDS] = {
    [FINDING_WRITE] = {"writes", "Writes that succeeded", 9, false, WRITE_LINE,
                       "Requests other than GET, HEAD and OPTIONS that their site answered with a "
                       "status below 400. A site can also change something on a GET, or report a "
                       "failure in a page with such a status.",
                       WRITE_HEAD, WRITE_ROW "<td class=who>status {outcome}"},
    [FINDING_FAILED_WRITE] = {"failed-writes", "Writes that failed or are in doubt", 4, false,
                              "<span class=lead>{method}</span>" PLACE
                              "<span class='tail refused'>{outcome}</span>",
                              "Where the outcome is unknown, the site may have made the change.",
                              WRITE_HEAD, WRITE_ROW "<td class='wide refused'>{outcome}"},
    [FINDING_SOCKET] =
        {"sockets", "WebSockets", 3, true, PLACE,
         "An open WebSocket can change anything on its site. If the session has an "
         "archive, the first messages that were sent are shown here, and all are in that.",
         "<th>Opened to", "<td class=what>{site}{path}" SENT},
    [FINDING_CODE] = {"code", "Typed in terminals and editors", 4, true,
                      "<span class=lead>{entry.role}</span><span class=main>" TYPED "</span>",
                      "The timeline also has the keys that edit, run or save the text.",
                      "<th>Who<th>Where<th>Text",
                      "<td class=who>{entry.actor}<td class=who>{entry.role}<td class=what>" TYPED},
    [FINDING_SCRIPT] =
        {"scripts", "Scripts that the agent ran", 0, true, NULL,
         "Open one to read it. The timeline has each call with its arguments. Scripts that look "
         "like "
         "a client library's own are only in the archive.",
         "<th>Script",
         "<td class=what><details><summary><code>{entry.content.script}</code></summary>"
         "<pre>{entry.content.source}</pre></details>"},
    [FINDING_REFUSAL] = {"refusals", "Refusals", 8, false,
                         "<span class=lead>{kind}</span><span class=main>{subject}</span>"
                         "<span class='tail refused'>{grounds}[, denied by {person}]</span>",
                         NULL, "<th>Kind<th>What<th>Rule and reason",
                         "<td class=who>{kind}<td class=wide>{subject}<td class=what>[<code "
                         "class=refused>{rule}</code><br>][Denied by {person}. ]{reason}"},
    [FINDING_SECRET] = {"secrets", "Secrets used", 3, false,
                        "<span class=main><b>{secret}</b> {use} {site}{path}</span>", NULL,
                        "<th>Secret<th>Use",
                        "<td class=wide>{secret}<td class=what>{use} {site}{path}"},
    [FINDING_FILE] = {"files", "Files", 4, false,
                      "<span class=lead>{entry.type}</span><span class=main>{entry.name}</span>"
                      "<span class=tail>{outcome}</span>",
                      NULL, "<th>Kind<th>Name<th>Size<th>Outcome",
                      "<td class=who>{entry.type}<td class=what>{entry.name}[<br><code "
                      "class=soft>{entry.path}</code>][<br><code class=soft>SHA-256 "
                      "{entry.sha256}</code>]<td class=who>{entry.size} byte{entry.size:s}<td "
                      "class=wide>{outcome}[: {entry.reason}]"},
    [FINDING_HUMAN_ACT] = {"people", "Human acts", 4, false, NULL, NULL, "<th>Key<th>What", NULL},
    [FINDING_CUT] = {"cut", "Cut in the archive", 0, true, NULL, NULL, "<th>What<th>Why",
                     "<td class=what>{what}<td class=wide>{why}"},
};

static void add_line(struct report_page *page, const struct topic *topic, const json_t *group) {
    report_page_add(page, "<li>");
    if (topic->line) {
        report_page_fill(page, topic->line, group);
    } else {
        report_page_add(page, "<span class=main>");
        report_page_add_sentence(page, json_at(group, "entry"));
        report_page_add(page, "</span>");
    }
    if (json_int_or(group, "count", 0) > 1)
        report_page_fill(page, "<span class=times>&times;{count}</span>", group);
}

static void add_panel(struct report_page *page, const struct topic *topic,
                      const struct finding_list *list, size_t lines) {
    if (!topic->lines || (topic->if_any && !list->total))
        return;
    bool fits = json_object_size(list->groups) <= lines;
    json_auto_t *shown = findings_foremost(list, lines - !fits);
    int64_t rest = list->total;
    bytes_format(page->out, &page->err, "<section class='panel %s%s'><h2>%s: <b>%lld</b></h2><ul>",
                 topic->id, list->total ? "" : " none", topic->title, (long long)list->total);
    for (size_t i = 0; i < json_array_size(shown); i++) {
        add_line(page, topic, json_array_get(shown, i));
        rest -= json_int_or(json_array_get(shown, i), "count", 0);
    }
    if (rest)
        bytes_format(page->out, &page->err, "<li><a href=#%s>and %lld more</a>", topic->id,
                     (long long)rest);
    report_page_add(page, "</ul></section>\n");
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* The lines that a short list leaves of its share go to the first lists that need more. */
static void add_column(struct report_page *page, const struct findings *findings, size_t first,
                       size_t end) {
    size_t spare = 0;
    for (size_t i = first; i < end; i++)
        spare +=
            topics[i].lines - smaller(topics[i].lines, json_object_size(findings->lists[i].groups));
    report_page_add(page, "<div>");
    for (size_t i = first; i < end; i++) {
        size_t lines =
            smaller(topics[i].lines + spare, json_object_size(findings->lists[i].groups));
        lines = topics[i].lines ? lines : 0;
        spare -= lines - smaller(lines, topics[i].lines);
        add_panel(page, &topics[i], &findings->lists[i], lines);
    }
    report_page_add(page, "</div>");
}

void report_findings_add_overview(struct report_page *page, const struct findings *findings) {
    report_page_add(page, "<div class=overview>");
    page->is_one_line = true;
    add_column(page, findings, 0, FINDING_REFUSAL);
    add_column(page, findings, FINDING_REFUSAL, FINDING_KINDS);
    page->is_one_line = false;
    report_page_add(page, "</div>\n");
}

static void add_row(struct report_page *page, const struct topic *topic, const json_t *group) {
    const json_t *entry = json_at(group, "entry");
    bytes_format(page->out, &page->err, "\n<tr><td class=when><a href=#entry-%lld>%s</a>",
                 (long long)json_int_or(entry, "seq", 0),
                 narrate_position(narrate_moment(entry)).text);
    report_page_fill(page, topic->row ?: "<td class=who>{entry.key}<td class=what>", group);
    if (!topic->row)
        report_page_add_sentence(page, entry);
    if (json_int_or(group, "count", 0) > 1)
        report_page_fill(page, "<td class=times>&times;{count}", group);
    else
        report_page_add(page, "<td>");
}

static void add_table(struct report_page *page, const struct topic *topic,
                      const struct finding_list *list) {
    bytes_format(page->out, &page->err, "<section id=%s><h2>%s: %lld</h2>", topic->id, topic->title,
                 (long long)list->total);
    if (topic->note)
        bytes_format(page->out, &page->err, "<p class=soft>%s</p>", topic->note);
    bytes_format(page->out, &page->err, "<table class=list><thead><tr><th>Video%s<th><tbody>",
                 topic->head);
    const char *key;
    json_t *group;
    json_object_foreach (list->groups, key, group)
        add_row(page, topic, group);
    report_page_add(page, "</table>");
    if (list->left_out)
        bytes_format(page->out, &page->err, "<p>And %lld more, which are in actions.jsonl.</p>",
                     (long long)list->left_out);
    report_page_add(page, "</section>\n");
}

void report_findings_add_tables(struct report_page *page, const struct findings *findings) {
    for (size_t i = 0; i < FINDING_KINDS; i++)
        if (findings->lists[i].total)
            add_table(page, &topics[i], &findings->lists[i]);
}
