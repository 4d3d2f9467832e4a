#include "orchestrator/session/agent/secret_fill.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/session/page/documents.h"

/* It runs in a world of its own, where the page cannot change what these names mean. It checks the
 * origin again, as the frame may have moved on. With no text, it only looks. */
static const char type_script[] =
    "function (origin, text, pictures) {"
    "  let field = document.activeElement;"
    "  while (field?.shadowRoot?.activeElement) field = field.shadowRoot.activeElement;"
    "  if (self.origin !== origin || !field?.matches(':read-write')) return false;"
    "  if (text === undefined) return true;"
    "  globalThis[pictures]?.hide(field);"
    "  field.select?.();"
    "  return document.execCommand('insertText', false, text);"
    "}";

struct secret_fill {
    struct session *session;
    const struct tabs *tabs;
};

/* One command. It tries each frame at a listed address until it finds the focused field. */
struct fill {
    struct session *session;
    const struct tabs *tabs;
    struct cdp_ticket *ticket;
    char name[TEXT_NAME_SIZE], key[SESSION_KEY_SIZE], target[CDP_ID_SIZE];
    size_t next_session, next_frame;
    char cdp_session[CDP_ID_SIZE];
    json_t *frames; /* of that session, at a listed address: {id, securityOrigin} */
    json_int_t context;
};

static void finish(struct fill *fill, const struct error *failure) {
    cdp_ticket_reply(fill->ticket, NULL, failure);
    json_decref(fill->frames);
    free(fill);
}

static void refuse(struct fill *fill, const struct error *why) {
    journal_write(fill->session->journal, &(struct action){"agent", fill->key, "relay", "secret"},
                  json_pack("{so ss so}", "secret", json_clean(fill->name), "use", "fill",
                            "refused", json_clean(why->message)));
    finish(fill, why);
}

static void call(struct fill *fill, const char *method, json_t *params, cdp_reply_fn *on_reply) {
    if (!cdp_call(fill->session->pipe, fill->cdp_session, method, params, on_reply, fill))
        finish(fill, &(struct error){ERR_UNAVAILABLE, "the browser has closed"});
}

static const char *origin_of(const struct fill *fill) {
    return json_text_at(json_array_get(fill->frames, fill->next_frame - 1), "securityOrigin");
}

static void run_script(struct fill *fill, const char *text, cdp_reply_fn *on_reply) {
    call(fill, "Runtime.callFunctionOn",
         json_pack("{ss sI s[{ss} {ss*} {so}] sb}", "functionDeclaration", type_script,
                   "executionContextId", fill->context, "arguments", "value", origin_of(fill),
                   "value", text, "value",
                   json_sprintf(DOCUMENTS_GLOBAL "%s", fill->session->world), "returnByValue",
                   true),
         on_reply);
}

static bool said_yes(const struct cdp_message *reply) {
    return span_equals(cdp_find(reply->result, "result.value"), "true");
}

static void on_typed(void *user, const struct cdp_message *reply) {
    static const struct error moved = {ERR_CONFLICT, "the field lost the focus; try again"};
    finish(user, said_yes(reply) ? NULL : &moved);
}

static void try_next_frame(struct fill *fill);

static void on_field_checked(void *user, const struct cdp_message *reply) {
    struct fill *fill = user;
    struct error err;
    if (!said_yes(reply)) {
        try_next_frame(fill);
        return;
    }
    const char *value =
        secrets_use(&fill->session->secrets, fill->name, clock_wall_ms() / 1000, &err);
    if (!value) {
        refuse(fill, &err);
        return;
    }
    struct action action = {"agent", fill->key, "relay", "secret"};
    json_t *fields =
        json_pack("{ss ss ss}", "secret", fill->name, "use", "fill", "url", origin_of(fill));
    if (journal_require(fill->session->journal, &action, fields, &err))
        run_script(fill, value, on_typed);
    else
        finish(fill, &err);
}

static void on_world_created(void *user, const struct cdp_message *reply) {
    struct fill *fill = user;
    double context = 0;
    bool made = cdp_number(cdp_find(reply->result, "executionContextId"), &context) &&
                context > 0 && context < 1e15;
    fill->context = made ? (json_int_t)context : 0;
    if (made)
        run_script(fill, NULL, on_field_checked);
    else
        try_next_frame(fill);
}

static void collect_frames(struct fill *fill, const json_t *tree) {
    size_t index;
    json_t *child;
    struct span path = url_split(json_span(json_at(tree, "frame.url"))).path;
    AUTO_FREE char *url = memory_format("%s%.*s", json_text_or(tree, "frame.securityOrigin", ""),
                                        (int)path.len, path.len ? path.data : "");
    if (secrets_url_is_listed(&fill->session->secrets, fill->name, span_of(url)))
        json_array_append(fill->frames, json_object_get(tree, "frame"));
    json_array_foreach (json_object_get(tree, "childFrames"), index, child)
        collect_frames(fill, child);
}

static void on_frames_listed(void *user, const struct cdp_message *reply) {
    struct fill *fill = user;
    struct error err;
    json_auto_t *result = cdp_parse(reply->result, &err);
    json_array_clear(fill->frames);
    fill->next_frame = 0;
    collect_frames(fill, json_object_get(result, "frameTree"));
    try_next_frame(fill);
}

/* Steps through the host's sessions on the command's tab, or else on the tab on show. */
static const char *next_cdp_session(struct fill *fill) {
    int tab = tabs_number(fill->tabs, fill->target);
    if (!tab)
        tab = tabs_shown_number(fill->tabs);
    size_t skipped = 0, wanted = fill->next_session++;
    for (const struct target *target = NULL; (target = tabs_next(fill->tabs, target));)
        if (!target->is_worker && target->tab == tab && skipped++ == wanted)
            return target->session;
    return NULL;
}

static void try_next_frame(struct fill *fill) {
    const json_t *frame = json_array_get(fill->frames, fill->next_frame++);
    const char *session = frame ? NULL : next_cdp_session(fill);
    struct error err;
    if (frame) {
        call(fill, "Page.createIsolatedWorld",
             json_pack("{sO ss}", "frameId", json_object_get(frame, "id"), "worldName",
                       fill->session->world),
             on_world_created);
    } else if (session) {
        TEXT_SET(fill->cdp_session, session);
        call(fill, "Page.getFrameTree", NULL, on_frames_listed);
    } else {
        error_set(&err, ERR_DENIED,
                  "no text field has the focus in a frame of secrets.%s.origins; focus one first",
                  fill->name);
        refuse(fill, &err);
    }
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    static const struct error unlisted = {
        ERR_DENIED,
        "pass the \"name\" of a secret that has \"fill\": true in the identity's policy"};
    const struct secret_fill *filler = user;
    if (!command_is(command, "Vitrine.fillSecret"))
        return false;
    struct fill *fill = memory_new(sizeof *fill);
    *fill = (struct fill){filler->session, filler->tabs, ticket, .frames = json_array()};
    TEXT_SET(fill->name, json_text_at(command->params, "name"));
    TEXT_SET(fill->key, command_sender(command)->key);
    TEXT_SET(fill->target, command->target);
    const struct secret_rule *rule = secret_rules_find(&fill->session->policy->secrets, fill->name);
    if (rule && rule->fill)
        try_next_frame(fill);
    else
        refuse(fill, &unlisted);
    return true;
}

struct secret_fill *secret_fill_new(struct session *session, const struct tabs *tabs) {
    struct secret_fill *filler = memory_new(sizeof *filler);
    *filler = (struct secret_fill){session, tabs};
    return filler;
}

const struct part secret_fill_part = {.free = free};
const struct command_handler secret_fill_commands = {.answer = answer};
