#include "orchestrator/session/touch.h"

#include "base/memory.h"
#include "base/text.h"

#define METHOD "Emulation.setTouchEmulationEnabled"
#define SCREENSHOT "Page.captureScreenshot"
#define MAX_EMULATIONS 1024 /* past it the oldest is forgotten, which has most likely ended */

struct touch {
    struct session *session;
    json_t *emulations; /* maxTouchPoints, by the CDP session that has asked */
    struct timer *soon;
};

struct renewal {
    struct touch *touch;
    char session[CDP_ID_SIZE];
    int left;
};

static void renewed(void *user, const struct cdp_message *reply);

/* Takes `renewal`. */
static void send_renewal(struct renewal *renewal) {
    json_t *points = json_object_get(renewal->touch->emulations, renewal->session);
    if (!points || !renewal->left-- ||
        !cdp_call(renewal->touch->session->pipe, renewal->session, METHOD,
                  json_pack("{sb sO}", "enabled", true, "maxTouchPoints", points), renewed,
                  renewal))
        free(renewal);
}

static void renewed(void *user, const struct cdp_message *reply) {
    struct renewal *renewal = user;
    if (reply->error.data) /* it has been detached */
        json_object_del(renewal->touch->emulations, renewal->session);
    send_renewal(renewal);
}

static void renew(struct touch *touch, int times) {
    const char *session;
    json_t *points;
    json_object_foreach (touch->emulations, session, points) {
        struct renewal *renewal = memory_new(sizeof *renewal);
        *renewal = (struct renewal){.touch = touch, .left = times};
        TEXT_SET(renewal->session, session);
        send_renewal(renewal);
    }
}

/* Twice, since for a screenshot without a clip Chromium first asks the page for its size. */
static void screenshot_sent(void *user) {
    renew(user, 2);
}

void touch_note_command(struct touch *touch, const char *method) {
    if (text_equals(method, SCREENSHOT) && json_object_size(touch->emulations))
        timer_start(touch->soon, 0); /* the command has yet to be sent */
}

void touch_note_reply(struct touch *touch, const char *method) {
    if (text_equals(method, SCREENSHOT))
        renew(touch, 1);
}

void touch_set(struct session *session, const struct cdp_command *command,
               struct cdp_ticket *ticket) {
    json_t *emulations = session->touch->emulations;
    const json_t *enabled = json_at(command->params, "enabled");
    if (json_is_false(enabled) && json_object_del(emulations, command->session) != 0) {
        cdp_ticket_reply(ticket, NULL, NULL); /* Puppeteer sends this with every viewport */
        return;
    }
    if (json_is_true(enabled))
        json_object_set_new(emulations, command->session,
                            json_integer(json_int_or(command->params, "maxTouchPoints", 1)));
    if (json_object_size(emulations) > MAX_EMULATIONS)
        json_object_del(emulations, json_object_iter_key(json_object_iter(emulations)));
    AUTO_FREE char *params = json_compact(command->params);
    cdp_ticket_send(ticket, command->session, span_of(params));
}

struct touch *touch_new(struct session *session) {
    struct touch *touch = memory_new(sizeof *touch);
    *touch =
        (struct touch){session, json_object(), timer_new(session->loop, screenshot_sent, touch)};
    return touch;
}

void touch_free(struct touch *touch) {
    timer_free(touch->soon);
    json_decref(touch->emulations);
    free(touch);
}
