#include "recorder/narrate.h"

#include "base/memory.h"
#include "base/text.h"

/* The first row that fits is used: its type, and its `field` if it names one, which must then be
 * there and have `value` if that is given. In a template, {a.b} is a field, and a part in [ ] is
 * left out if a field in it is missing. */
static const struct sentence {
    const char *type, *field, *value, *template;
} sentences[] = {
    {"session.start", NULL, NULL,
     "Session started as {identity}[ by the key {key}], in {browser.version}"},
    {"session.end", NULL, NULL, "Session ended: {reason}[, by the key {key}][ ({message})]"},
    {"client.connect", NULL, NULL, "Client {client} connected"},
    {"client.disconnect", NULL, NULL, "Client {client} left: {how}"},
    {"command", "refused", NULL, "Refused the command {method}[ for {url}]: {refused}"},
    {"command", "override", NULL, "Overrode browser settings[ in tab {tab}]: {override}"},
    {"command", NULL, NULL, "Command {method}[ {url}][ in tab {tab}]"},
    {"navigate", "refused", NULL, "Closed tab {tab} at {url}: {refused}"},
    {"navigate", "failed", NULL, "Could not load {url} in tab {tab}"},
    {"navigate", "frame", "child", "A frame in tab {tab} went to {url}"},
    {"navigate", NULL, NULL, "Navigated to {url} in tab {tab}"},
    {"tab.open", NULL, NULL, "Opened tab {tab}[ from tab {opener}]"},
    {"tab.show", NULL, NULL, "The video shows tab {tab}"},
    {"tab.close", NULL, NULL, "Closed tab {tab}"},
    {"tab.crash", NULL, NULL, "A page crashed in tab {tab}"},
    {"dialog.dismiss", NULL, NULL, "Dismissed a dialog in tab {tab}, as no client was connected"},
    {"egress", "verdict", "deny", "Refused a connection to {host}:{port}: {remedy}"},
    {"egress", NULL, NULL, "Allowed a connection to {host}:{port}[ through {proxy}] ({rule})"},
    {"egress.failure", NULL, NULL, "Could not reach {host}:{port}: {message}"},
    {"request", "rule", NULL, "Blocked {method} {url}: {reason}"},
    {"download", "verdict", "allow", "Downloaded \"{name}\" ({size} bytes) from {url}"},
    {"download", NULL, NULL, "Did not keep the download \"{name}\" from {url}: {reason}"},
    {"upload", "verdict", "allow", "Staged \"{name}\" ({size} bytes) for upload"},
    {"upload", NULL, NULL, "Refused the upload \"{name}\": {reason}"},
    {"attach", NULL, NULL, "Gave the page the files {files}"},
    {"secret", "refused", NULL, "Refused to type the secret \"{secret}\": {refused}"},
    {"secret", "use", "fill", "Typed the secret \"{secret}\" at {url}"},
    {"secret", NULL, NULL, "Sent the secret \"{secret}\" to {url}"},
    {"cookie", NULL, NULL, "The cookie \"{name}\" of {domain} was {change}"},
    {"profile.restore", NULL, NULL,
     "Restored version {version} of the profile {context}, with {cookies} cookies[, but not "
     "{skipped}]"},
    {"profile.save", NULL, NULL, "Saved the profile as version {version}"},
    {"note", NULL, NULL, "The agent says: \"{text}\""},
    {"video.gap", NULL, NULL, "The video has a gap: {reason}"},
    {NULL, NULL, NULL, "{type}"},
};

static bool fits(const struct sentence *sentence, const json_t *entry) {
    if (!sentence->type)
        return true;
    return text_equals(sentence->type, json_text_at(entry, "type")) &&
           (!sentence->field ||
            (sentence->value ? text_equals(sentence->value, json_text_at(entry, sentence->field))
                             : json_at(entry, sentence->field) != NULL));
}

static bool add_field(struct bytes *out, const json_t *entry, struct span name) {
    char path[64];
    struct error err;
    span_copy(name, path, sizeof path);
    const json_t *value = json_at(entry, path);
    if (!value || json_is_null(value))
        return false;
    AUTO_FREE char *written = json_is_string(value) ? NULL : json_compact(value);
    return bytes_add(out, written ? span_of(written) : json_span(value), &err);
}

char *narrate_entry(const json_t *entry) {
    const struct sentence *sentence = sentences;
    while (!fits(sentence, entry))
        sentence++;
    struct bytes out = {.limit = MIB};
    struct error err;
    size_t part_start = 0;
    bool part_whole = true;
    for (const char *at = sentence->template; *at; at++) {
        if (*at == '[') {
            part_start = out.len;
            part_whole = true;
        } else if (*at == ']') {
            out.len = part_whole ? out.len : part_start;
        } else if (*at == '{') {
            size_t len = strcspn(++at, "}");
            part_whole &= add_field(&out, entry, (struct span){at, len});
            at += len;
        } else {
            bytes_append(&out, at, 1, &err);
        }
    }
    bytes_add(&out, SPAN(""), &err);
    return out.data;
}

bool narrate_is_refusal(const json_t *entry) {
    static const char *const refusals[] = {"deny", "block", "end", NULL};
    return json_at(entry, "refused") || text_listed(json_text_at(entry, "verdict"), refusals);
}

struct position_text narrate_position(int64_t ms) {
    struct position_text out;
    int minutes = (int)(ms / 60000 % 60), seconds = (int)(ms / 1000 % 60), rest = (int)(ms % 1000);
    if (ms >= 3600000)
        snprintf(out.text, sizeof out.text, "%d:%02d:%02d.%03d", (int)(ms / 3600000), minutes,
                 seconds, rest);
    else
        snprintf(out.text, sizeof out.text, "%d:%02d.%03d", minutes, seconds, rest);
    return out;
}
