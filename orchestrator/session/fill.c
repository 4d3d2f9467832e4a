#include "orchestrator/session/fill.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/documents.h"
#include "orchestrator/session/tabs.h"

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

struct fill {
    struct session *session;
    struct cdp_ticket *ticket;
    char name[TEXT_NAME_SIZE], key[80], target[CDP_ID_SIZE];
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
    session_log(fill->session, &(struct action){"agent", fill->key, "relay", "secret"},
                json_pack("{so ss so}", "secret", json_clean(fill->name), "use", "fill", "refused",
                          json_clean(why->message)));
    finish(fill, why);
}

static void call(struct fill *fill, const char *method, json_t *params, cdp_reply_fn *next) {
    if (!cdp_call(fill->session->pipe, fill->cdp_session, method, params, next, fill))
        finish(fill, &(struct error){ERR_UNAVAILABLE, "the browser has closed"});
}

static const char *origin_of(const struct fill *fill) {
    return json_text_at(json_array_get(fill->frames, fill->next_frame - 1), "securityOrigin");
}

static void run_script(struct fill *fill, const char *text, cdp_reply_fn *next) {
    call(fill, "Runtime.callFunctionOn",
         json_pack("{ss sI s[{ss} {ss*} {so}] sb}", "functionDeclaration", type_script,
                   "executionContextId", fill->context, "arguments", "value", origin_of(fill),
                   "value", text, "value",
                   json_sprintf(DOCUMENTS_GLOBAL "%s", fill->session->world), "returnByValue",
                   true),
         next);
}

static bool said_yes(const struct cdp_message *reply) {
    return span_equals(cdp_find(reply->result, "result.value"), "true");
}

static void typed(void *user, const struct cdp_message *reply) {
    finish(user, said_yes(reply)
                     ? NULL
                     : &(struct error){ERR_CONFLICT, "the field lost the focus; try again"});
}

static void try_next_frame(struct fill *fill);

static void looked(void *user, const struct cdp_message *reply) {
    struct fill *fill = user;
    struct error err;
    if (!said_yes(reply)) {
        try_next_frame(fill);
        return;
    }
    const char *value =
        secrets_use(&fill->session->secrets, fill->name, clock_wall_ms() / 1000, &err);
    if (!value)
        refuse(fill, &err);
    else if (session_log(fill->session, &(struct action){"agent", fill->key, "relay", "secret"},
                         json_pack("{ss ss ss}", "secret", fill->name, "use", "fill", "url",
                                   origin_of(fill))))
        run_script(fill, value, typed);
    else
        finish(fill, &(struct error){ERR_UNAVAILABLE, "it cannot be written to the action log"});
}

static void world_made(void *user, const struct cdp_message *reply) {
    struct fill *fill = user;
    double context = 0;
    bool made = cdp_number(cdp_find(reply->result, "executionContextId"), &context) &&
                context > 0 && context < 1e15;
    fill->context = made ? (json_int_t)context : 0;
    if (made)
        run_script(fill, NULL, looked);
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

static void frames_listed(void *user, const struct cdp_message *reply) {
    struct fill *fill = user;
    struct error err;
    json_auto_t *result = cdp_parse(reply->result, &err);
    json_array_clear(fill->frames);
    fill->next_frame = 0;
    collect_frames(fill, json_object_get(result, "frameTree"));
    try_next_frame(fill);
}

static void try_next_frame(struct fill *fill) {
    const json_t *frame = json_array_get(fill->frames, fill->next_frame++);
    const char *session =
        frame ? NULL : tabs_session(fill->session->tabs, fill->target, fill->next_session++);
    struct error err;
    if (frame) {
        call(fill, "Page.createIsolatedWorld",
             json_pack("{sO ss}", "frameId", json_object_get(frame, "id"), "worldName",
                       fill->session->world),
             world_made);
    } else if (session) {
        TEXT_SET(fill->cdp_session, session);
        call(fill, "Page.getFrameTree", NULL, frames_listed);
    } else {
        error_set(&err, ERR_DENIED,
                  "no text field has the focus in a frame of secrets.%s.origins; focus one first",
                  fill->name);
        refuse(fill, &err);
    }
}

void fill_secret(struct session *session, const struct cdp_command *command,
                 struct cdp_ticket *ticket) {
    struct fill *fill = memory_new(sizeof *fill);
    *fill = (struct fill){.session = session, .ticket = ticket, .frames = json_array()};
    TEXT_SET(fill->name, json_text_at(command->params, "name"));
    TEXT_SET(fill->key, ((struct client *)cdp_client_user(command->client))->key);
    TEXT_SET(fill->target, command->target);
    if (json_bool_or(json_object_get(session->secrets.rules, fill->name), "fill", false))
        try_next_frame(fill);
    else
        refuse(
            fill,
            &(struct error){
                ERR_DENIED,
                "pass the \"name\" of a secret that has \"fill\": true in the identity's policy"});
}
