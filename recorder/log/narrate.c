#include "recorder/log/narrate.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#define STARTED "Session started as {identity}[ by the key {key}], in {browser.version}"
#define RERUN "[, as a re-run of {rerunOf}]"
#define CUT "[. The archive has only a part, because {content.cut}]"

/* The first row that fits is used: its type, and its `field` if it names one, which must then be
 * there, be no empty list, and have `value` if that is given. */
static const struct sentence {
    const char *type, *field, *value, *template;
} sentences[] = {
    {"session.start", "browser.emulated", NULL, STARTED " in an emulated virtual machine" RERUN},
    {"session.start", "browser.isolation", "vm", STARTED " in a virtual machine" RERUN},
    {"session.start", NULL, NULL, STARTED RERUN},
    {"syscall", "by", "qemu", "The sandbox refused QEMU the system call {call} ({count}×)"},
    {"syscall", NULL, NULL, "The sandbox refused the browser the system call {call} ({count}×)"},
    {"session.end", NULL, NULL, "Session ended: {ending}[, by the key {key}][ ({message})]"},
    {"client.connect", "source", "gate", "Refused {origin} as a client: {refused}"},
    {"client.connect", NULL, NULL, "Client {client} connected[ from the extension {extension}]"},
    {"client.disconnect", NULL, NULL, "Client {client} left: {how}"},
    {"command", "refused", NULL, "Refused the command {method}[ for {url}]: {refused}"},
    {"command", "content.script", NULL,
     "Ran a script[ in tab {tab}]: {content.script}[ with {content.arguments}]" CUT},
    {"command", "x", NULL, "Pressed the mouse at {x}, {y}[ in tab {tab}]"},
    {"command", "keys", NULL, "Pressed {keys}[ in tab {tab}]"},
    {"command", "scroll", NULL, "Scrolled[ in tab {tab}]"},
    {"command", "override", NULL, "Overrode browser settings[ in tab {tab}]: {override}"},
    {"command", NULL, NULL, "Command {method}[ {url}][ in tab {tab}]"},
    {"navigate", "refused", NULL, "Closed tab {tab} at {url}: {refused}"},
    {"navigate", "failed", NULL, "Could not load {url} in tab {tab}"},
    {"navigate", "frame", "child", "A frame in tab {tab} went to {url}"},
    {"navigate", NULL, NULL, "Navigated to {url} in tab {tab}"},
    {"title", NULL, NULL, "The page in tab {tab} is titled \"{title}\""},
    {"tab.open", NULL, NULL, "Opened tab {tab}[ from tab {opener}]"},
    {"tab.show", NULL, NULL, "The video shows tab {tab}"},
    {"tab.close", NULL, NULL, "Closed tab {tab}"},
    {"tab.crash", NULL, NULL, "A page crashed in tab {tab}"},
    {"dialog.dismiss", NULL, NULL,
     "Dismissed a dialog in tab {tab}, as nobody was there to answer it"},
    {"egress", "verdict", "deny", "Refused a connection to {host}:{port}: {remedy}"},
    {"egress", NULL, NULL, "Allowed a connection to {host}:{port}[ through {proxy}] ({rule})"},
    {"egress.failure", NULL, NULL, "Could not reach {host}:{port}: {message}"},
    {"request", "verdict", "withhold", "Withheld the response to {method} {url}: {reason}"},
    {"request", "rule", NULL, "Blocked {method} {url}: {reason}"},
    {"request", "content.messages", NULL,
     "Sent {content.messages} message{content.messages:s} on a WebSocket to {content.place}: "
     "{content.sent}" CUT},
    {"request", "content.sent", NULL,
     "Sent to {content.place}: {content.sent} ({method}: [{status}][{error}][, supplied by the "
     "client: {supplied}])" CUT},
    {"request", "resource", "WebSocket", "Asked for a WebSocket to {url}: [{status}][{error}]"},
    {"request", "supplied", NULL, "{method} {url}: [{status}][{error}], supplied by the client"},
    {"request", NULL, NULL, "{method} {url}: [{status}][{error}][, from the {from}]" CUT},
    {"fulfill", "fetchedFrom", NULL, "The client had {url} answered from {fetchedFrom} instead"},
    {"fulfill", NULL, NULL,
     "The client itself answered {url}[ with status {status}]; the site did not send this"},
    {"click", "byScript", NULL, "A script clicked the {role}[ \"{name}\"]"},
    {"click", "button", "right", "Right-clicked the {role}[ \"{name}\"]"},
    {"click", "button", NULL, "Clicked the {role}[ \"{name}\"] with the {button} button"},
    {"click", "count", NULL, "Clicked the {role}[ \"{name}\"] again, as click {count} of a series"},
    {"click", NULL, NULL, "Clicked the {role}[ \"{name}\"]"},
    {"drag", NULL, NULL, "Dragged from the {role}[ \"{name}\"][ to \"{onto}\"]"},
    {"key", NULL, NULL, "Pressed [{keys} ]in the {role}[ \"{name}\"]"},
    {"input", "masked", NULL,
     "Typed hidden text in the {role}[ \"{name}\"][ (masked because {reason})]"},
    {"input", "byScript", NULL, "A script set the {role}[ \"{name}\"] to \"{text}\""},
    {"input", "pasted", NULL, "Pasted \"{text}\" in the {role}[ \"{name}\"]"},
    {"input", NULL, NULL, "Typed \"{text}\" in the {role}[ \"{name}\"]"},
    {"select", "checked", NULL, "Set the {role}[ \"{name}\"] to {checked}"},
    {"select", "masked", NULL,
     "Made a hidden choice in the {role}[ \"{name}\"][ (masked because {reason})]"},
    {"select", NULL, NULL, "Chose \"{text}\" in the {role}[ \"{name}\"]"},
    {"submit", "url", NULL, "Submitted a form to {url} ({method})"},
    {"submit", NULL, NULL, "Submitted the form[ \"{name}\"] to the page's script"},
    {"dialog", NULL, NULL, "The page showed a dialog ({kind}): \"{message}\""},
    {"dialog.answer", "masked", NULL,
     "The dialog was {answer}, with hidden text[ (masked because {reason})]"},
    {"dialog.answer", NULL, NULL, "The dialog was {answer}"},
    {"error", NULL, NULL, "The page had an error: {message}"},
    {"download", "verdict", "allow", "Downloaded \"{name}\" ({size} byte{size:s}) from {url}"},
    {"download", NULL, NULL, "Did not keep the download \"{name}\" from {url}: {reason}"},
    {"download.start", NULL, NULL, "Began to download \"{name}\" from {url}"},
    {"upload.start", NULL, NULL, "Began to judge the upload \"{name}\""},
    {"upload", "verdict", "failed", "Did not keep the upload \"{name}\": {reason}"},
    {"upload", "verdict", "allow",
     "Accepted \"{name}\" ({size} byte{size:s}) for upload[ to {url}]"},
    {"upload", NULL, NULL, "Refused the upload \"{name}\": {reason}"},
    {"attach", NULL, NULL, "Gave the page the files {files}"},
    {"secret", "refused", NULL, "Refused to type the secret \"{secret}\": {refused}"},
    {"secret", "use", "fill", "Typed the secret \"{secret}\" at {url}"},
    {"secret", NULL, NULL, "Sent the secret \"{secret}\" to {url}"},
    {"cookie", "change", "protected",
     "The cookie \"{name}\" of {domain} was protected from the client"},
    {"cookie", "cause", "command", "The client {change} the cookie \"{name}\" of {domain}"},
    {"cookie", "cause", "response",
     "A response that the client supplied {change} the cookie \"{name}\" of {domain}"},
    {"cookie", "cause", "expiry", "The cookie \"{name}\" of {domain} expired"},
    {"cookie", "cause", "eviction", "The browser evicted the cookie \"{name}\" of {domain}"},
    {"cookie", "cause", "loading", "Vitrine put the cookie \"{name}\" of {domain} into a context"},
    {"cookie", NULL, NULL, "The cookie \"{name}\" of {domain} was {change}"},
    {"profile.restore", NULL, NULL,
     "Restored version {version} of the profile {context}, with {cookies} cookie{cookies:s}[, but "
     "not {skipped}]"},
    {"profile.skip", NULL, NULL, "Could not {step} all the site data of {origin}: {reason}"},
    {"profile.save", "failed", NULL, "Could not save the profile {context}: {failed}"},
    {"profile.save", "reason", "renewal",
     "Stored a site's new login token as version {version} of the profile {context}"},
    {"profile.save", "reason", "offer",
     "Set aside the cookies that a site replaced, as version {version} of {context}"},
    {"profile.save", NULL, NULL,
     "Saved the profile[ {context}] as version {version}[, but {incomplete}]"},
    {"tool", "refused", NULL, "Refused the tool {tool}: {refused}"},
    {"tool", NULL, NULL, "The agent calls {tool}[, and says why: \"{intent}\"]"},
    {"note", NULL, NULL, "The agent says: \"{text}\""},
    {"handoff", "change", "withdraw", "The agent no longer waits for a person: {reason}"},
    {"handoff", NULL, NULL, "The agent asks for a person: \"{reason}\""},
    {"takeover", "change", "take", "{key} took control[ from {from}]"},
    {"takeover", "change", "release", "{key} handed control back"},
    {"takeover", NULL, NULL, "{key} lost control: {reason}"},
    {"control", "action", "navigate", "Entered the address {url}"},
    {"control", "action", "back", "Went back in tab {tab}"},
    {"control", "action", "forward", "Went forward in tab {tab}"},
    {"control", "action", "reload", "Reloaded tab {tab}"},
    {"control", "action", "newTab", "Asked for a new tab"},
    {"control", "action", "showTab", "Switched to tab {tab}"},
    {"control", "action", "closeTab", "Asked to close tab {tab}"},
    {"control", "action", "answer", "Answered the {prompt} prompt[ of {origin}] in tab {tab}"},
    {"control", "action", "cancel", "Closed the {prompt} prompt[ of {origin}] in tab {tab}"},
    {"control", NULL, NULL, "Answered the dialog in tab {tab}"},
    {"copy", "refused", NULL, "Refused to copy text out of tab {tab}: {refused}"},
    {"copy", NULL, NULL, "Copied {characters} character{characters:s} out of tab {tab}"},
    {"passkey", NULL, NULL,
     "The page in tab {tab} asked for a passkey, and was told that there is none"},
    {"paste", NULL, NULL, "Inserted text in tab {tab} (characters: {characters})"},
    {"approval", "verdict", "wait", "{method} {url} waits for approval ({rule})"},
    {"approval", "verdict", "approve", "{key} approved {method} {url}[: {reason}]"},
    {"approval", "verdict", "withdraw", "{method} {url} was not sent: {reason}"},
    {"approval", "key", NULL, "{key} denied {method} {url}[: {reason}]"},
    {"approval", NULL, NULL, "Denied {method} {url}: {reason}"},
    {"flag", NULL, NULL, "Flagged: {message}"},
    {"rule", NULL, NULL,
     "The session has loaded from {host}, so {rule} applies from now on[, which ended {closed} "
     "connection{closed:s}]"},
    {"divergence", "url", NULL, "The re-run differs in {method} {url}: {reason}"},
    {"divergence", NULL, NULL, "The re-run differs: {reason}"},
    {"rerun.result", "verdict", "reproduced",
     "The session was reproduced in {steps} step{steps:s}"},
    {"rerun.result", NULL, NULL, "The session differed after {steps} step{steps:s}: {reason}"},
    {"standby", NULL, NULL, "The browser was frozen, because nothing was using it"},
    {"wake", NULL, NULL, "The browser woke after {frozenMs} ms"},
    {"video.gap", NULL, NULL, "The video has a gap: {reason}"},
    {"audit.start", NULL, NULL, "Began the audit log"},
    {"audit.anchor", NULL, NULL, "Found no head of the audit log, and began to keep one here"},
    {"timestamp", NULL, NULL, "Got the missing timestamp of {session}"},
    {"seal", NULL, NULL,
     "Sealed {session} of {identity}[, without a timestamp: {timestampFailure}]"},
    {"signIn", NULL, NULL, "Signed in to the console[ through {issuer}, as {role}]"},
    {"signIn.refuse", NULL, NULL, "Was refused a sign-in through {issuer}: {refused}"},
    {"login", NULL, NULL, "Asked to log in as {identity}/{context}"},
    {"view", NULL, NULL, "Viewed the {what} of {session}"},
    {"export", NULL, NULL, "Exported {sessions}"},
    {"link.create", NULL, NULL,
     "Made the {access} link {link} to {session}, valid until {expiresAt}"},
    {"link.revoke", NULL, NULL, "Revoked the link {link} to {session}"},
    {"hold", NULL, NULL, "Put {session} under a legal hold: {reason}"},
    {"unhold", NULL, NULL, "Lifted the hold[ of {holder}] on {session}: {reason}"},
    {"review", "verdict", "fine", "Marked {session} as fine[: {note}]"},
    {"review", NULL, NULL, "Marked {session} as an incident[: {note}]"},
    {"erase.refuse", NULL, NULL, "Was refused the erasure of {session} ({reason}): {refusal}"},
    {"erase", NULL, NULL, "Erased {session} of {identity}: {reason}[ (decided on {decidedOn})]"},
    {"archive", NULL, NULL, "Uploaded {session} of {identity} to the bucket"},
    {"fetch", NULL, NULL, "Fetched a copy of {session} of {identity} from the bucket"},
    {"policy.apply", NULL, NULL, "Applied a policy to {identity} (SHA-256 {sha256})"},
    {"policy.delete", NULL, NULL, "Deleted the identity {identity}"},
    {"policy.learn", NULL, NULL, "Had a policy written from the sessions of {identity}"},
    {"policy.test", NULL, NULL, "Tested a policy against the sessions of {identity}"},
    {"identity.pause", NULL, NULL, "Paused the identity {identity}[: {reason}]"},
    {"identity.resume", NULL, NULL, "Resumed the identity {identity}"},
    {"extension.install", NULL, NULL, "Installed the extension {name} {version} for {identity}"},
    {"extension.remove", NULL, NULL, "Removed the extension {name} of {identity}"},
    {"secret.set", NULL, NULL, "Set the secret {name} of {identity}"},
    {"secret.delete", NULL, NULL, "Deleted the secret {name} of {identity}"},
    {"profile.change", NULL, NULL,
     "Asked for a change of the profile {identity}/{context}: {reason}"},
    {"context.create", NULL, NULL, "Created the context {identity}/{context}"},
    {"context.delete", NULL, NULL, "Deleted the context {identity}/{context}"},
    {"cookies.export", NULL, NULL, "Exported the cookies of {identity}/{context}"},
    {"key.create", "identities", NULL, "Made the {role} key {name}, for {identities}"},
    {"key.create", "role", "agent", "Made the agent key {name}, for the default identity"},
    {"key.create", NULL, NULL, "Made the {role} key {name}, for every identity"},
    {"key.revoke", NULL, NULL, "Revoked the key {name}"},
    {"catalog.rebuild", NULL, NULL, "Rebuilt the catalog"},
    {"fleet.import", NULL, NULL,
     "Took on the identities and keys of the imported server {instance}"},
    {"signing.rotate", NULL, NULL, "Changed to the signing key {to}"},
    {NULL, NULL, NULL, "{type}"},
};

static bool is_empty_list(const json_t *value) {
    return json_is_array(value) && !json_array_size(value);
}

static bool fits(const struct sentence *sentence, const json_t *entry) {
    if (!sentence->type)
        return true;
    if (!text_equals(sentence->type, json_text_at(entry, "type")))
        return false;
    if (!sentence->field)
        return true;
    const json_t *value = json_at(entry, sentence->field);
    if (!sentence->value)
        return value && !is_empty_list(value);
    return text_equals(sentence->value, json_string_value(value));
}

static bool add_list(struct bytes *out, const json_t *list, narrate_add_fn *add,
                     struct error *err) {
    size_t index;
    json_t *item;
    json_array_foreach (list, index, item) {
        AUTO_FREE char *written = json_compact(item);
        const char *text = json_text_or(item, "name", json_string_value(item) ?: written);
        if ((index && !bytes_add(out, SPAN(", "), err)) || !add(out, span_of(text), err))
            return false;
    }
    return index > 0;
}

/* False if the value is missing or empty. */
static bool add_value(struct bytes *out, const json_t *value, narrate_add_fn *add,
                      struct error *err) {
    if (!value || json_is_null(value))
        return false;
    if (json_is_string(value))
        return json_string_length(value) && add(out, json_span(value), err);
    if (json_is_array(value))
        return add_list(out, value, add, err);
    AUTO_FREE char *written = json_compact(value);
    return add(out, span_of(written), err);
}

void narrate_fill(struct bytes *out, const char *template, const json_t *values,
                  narrate_add_fn *add, struct error *err) {
    size_t part_start = 0;
    bool part_whole = true;
    for (const char *at = template; *at; at++) {
        if (*at == '[') {
            part_start = out->len;
            part_whole = true;
        } else if (*at == ']') {
            out->len = part_whole ? out->len : part_start;
        } else if (*at == '{') {
            char path[64];
            size_t len = strcspn(++at, "}");
            struct span plural = {at, len};
            span_copy(span_cut(&plural, ':'), path, sizeof path);
            if (!plural.data)
                part_whole &= add_value(out, json_at(values, path), add, err);
            else if (json_int_or(values, path, 0) != 1)
                bytes_add(out, plural, err);
            at += len;
        } else {
            bytes_append(out, at, 1, err);
        }
    }
    bytes_add(out, SPAN(""), err);
}

static const char *const endings[][2] = {
    {"released", "released"},
    {"clientClosed", "the agent disconnected"},
    {"clientDropped", "the agent's connection was lost"},
    {"browserClosed", "the agent closed the browser"},
    {"serverStopped", "the server was stopped"},
    {"timeout", "it reached its time limit"},
    {"idle", "it was idle for too long"},
    {"requestRule", "a request broke a rule of the policy"},
    {"keyRevoked", "its key was revoked"},
    {"identityDeleted", "its identity was deleted"},
    {"identityPaused", "its identity was paused"},
    {"monitor", "the monitor stopped it"},
    {"browserCrashed", "the browser crashed"},
    {"recorderCrashed", "the recorder crashed"},
    {"hostCrashed", "its host process crashed"},
    {"nodeLost", "its node was lost"},
    {"launchFailed", "the browser did not start"},
    {"memoryLimit", "it used too much memory"},
    {"scratchLimit", "it used too much scratch space"},
    {"processLimit", "it ran too many processes"},
    {"tabLimit", "it opened too many tabs"},
    {"requestLimit", "it made too many requests"},
    {"logLimit", "its log grew too large"},
    {"logFailed", "the log could not be written"},
    {"diskFull", "the disk was full"},
};

json_t *narrate_table(void) {
    json_t *rows = json_array(), *words = json_object();
    for (size_t i = 0; i < COUNT(sentences); i++)
        json_array_append_new(rows,
                              json_pack("{ss* ss* ss* ss}", "type", sentences[i].type, "field",
                                        sentences[i].field, "value", sentences[i].value, "template",
                                        sentences[i].template));
    for (size_t i = 0; i < COUNT(endings); i++)
        json_object_set_new(words, endings[i][0], json_string(endings[i][1]));
    return json_pack("{so so}", "sentences", rows, "endings", words);
}

const char *narrate_ending(const char *reason) {
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_equals(reason, endings[i][0]))
            return endings[i][1];
    return reason;
}

void narrate_add(struct bytes *out, const json_t *entry, narrate_add_fn *add, struct error *err) {
    const struct sentence *sentence = sentences;
    while (!fits(sentence, entry))
        sentence++;
    json_auto_t *values = json_copy((json_t *)entry);
    json_object_set_new(values, "ending",
                        json_string(narrate_ending(json_text_or(entry, "reason", ""))));
    narrate_fill(out, sentence->template, values, add, err);
}

char *narrate_entry(const json_t *entry) {
    struct bytes out = {.limit = MIB};
    struct error err;
    narrate_add(&out, entry, text_add_shown, &err);
    return out.data;
}

bool narrate_is_read(const json_t *request) {
    return url_method_reads(json_text_or(request, "method", ""));
}

bool narrate_is_routine(const json_t *entry) {
    static const char *const types[] = {"command",
                                        "egress",
                                        "cookie",
                                        "client.connect",
                                        "client.disconnect",
                                        "download.start",
                                        "upload.start",
                                        "title",
                                        "standby",
                                        "wake",
                                        NULL};
    const char *type = json_text_at(entry, "type");
    if (narrate_is_refusal(entry) || json_at(entry, "content.script"))
        return false;
    if (text_equals(type, "tool"))
        return !json_at(entry, "intent");
    if (text_listed(type, types) || text_equals(json_text_at(entry, "frame"), "child"))
        return true;
    if (!text_equals(type, "request") || !narrate_is_read(entry))
        return false;
    int64_t status = json_int_or(entry, "status", 0);
    bool is_failed_page = text_equals(json_text_at(entry, "resource"), "Document") && status >= 400;
    return status != 101 && !is_failed_page; /* 101 opens a WebSocket */
}

bool narrate_is_refusal(const json_t *entry) {
    static const char *const refusals[] = {"deny", "block", "end", "withhold", NULL};
    return json_at(entry, "refused") || text_listed(json_text_at(entry, "verdict"), refusals);
}

int64_t narrate_moment(const json_t *entry) {
    return json_int_or(entry, "fromMs", json_int_or(entry, "ms", 0));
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
