#include "orchestrator/session/browser/touch_emulation.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/bounded_map.h"

#define SET_TOUCH "Emulation.setTouchEmulationEnabled"
/* A screenshot beyond the viewport sets new preferences before and after it. */
#define SCREENSHOT "Page.captureScreenshot"
#define MAX_EMULATIONS 1024 /* past it the oldest is forgotten, which has most likely ended */

struct touch_emulation {
    struct session *session;
    json_t *touch_points; /* maxTouchPoints, by the CDP session that has asked for the emulation */
    struct timer *screenshot_sent;
};

struct renewal {
    struct touch_emulation *touch;
    char session[CDP_ID_SIZE];
    int times_left;
};

static void on_renewed(void *user, const struct cdp_message *reply);

/* Takes `renewal`. */
static void send_renewal(struct renewal *renewal) {
    struct touch_emulation *touch = renewal->touch;
    json_t *points = json_object_get(touch->touch_points, renewal->session);
    if (!points || !renewal->times_left) {
        free(renewal);
        return;
    }
    renewal->times_left--;
    if (!cdp_call(touch->session->pipe, renewal->session, SET_TOUCH,
                  json_pack("{sb sO}", "enabled", true, "maxTouchPoints", points), on_renewed,
                  renewal))
        free(renewal);
}

static void on_renewed(void *user, const struct cdp_message *reply) {
    struct renewal *renewal = user;
    if (reply->error.data) /* the CDP session has been detached */
        json_object_del(renewal->touch->touch_points, renewal->session);
    send_renewal(renewal);
}

static void renew_all(struct touch_emulation *touch, int times) {
    const char *cdp_session;
    json_t *points;
    json_object_foreach (touch->touch_points, cdp_session, points) {
        struct renewal *renewal = memory_new(sizeof *renewal);
        *renewal = (struct renewal){.touch = touch, .times_left = times};
        TEXT_SET(renewal->session, cdp_session);
        send_renewal(renewal);
    }
}

/* It renews twice, because for a screenshot without a clip Chromium first asks the page its size.
 */
static void on_screenshot_sent(void *user) {
    renew_all(user, 2);
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct touch_emulation *touch = user;
    (void)refusal;
    if (command_is(command, SCREENSHOT) && json_object_size(touch->touch_points))
        timer_start(touch->screenshot_sent, 0); /* the relay has yet to send the command */
    return true;
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    (void)message;
    (void)scratch;
    if (text_equals(method, SCREENSHOT))
        renew_all(user, 1);
    return true;
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct touch_emulation *touch = user;
    if (!command_is(command, SET_TOUCH))
        return false;
    const json_t *enabled = json_at(command->params, "enabled");
    if (json_is_false(enabled) && json_object_del(touch->touch_points, command->session) != 0) {
        cdp_ticket_reply(ticket, NULL, NULL); /* Puppeteer sends this with every viewport */
        return true;
    }
    if (json_is_true(enabled))
        bounded_map_put(touch->touch_points, command->session,
                        json_integer(json_int_or(command->params, "maxTouchPoints", 1)),
                        MAX_EMULATIONS);
    AUTO_FREE char *params = json_compact(command->params);
    cdp_ticket_send(ticket, command->session, span_of(params));
    return true;
}

struct touch_emulation *touch_emulation_new(struct session *session) {
    struct touch_emulation *touch = memory_new(sizeof *touch);
    *touch = (struct touch_emulation){session, json_object(),
                                      timer_new(session->loop, on_screenshot_sent, touch)};
    return touch;
}

static void destroy(void *user) {
    struct touch_emulation *touch = user;
    timer_free(touch->screenshot_sent);
    json_decref(touch->touch_points);
    free(touch);
}

const struct part touch_emulation_part = {.free = destroy};
const struct command_handler touch_emulation_commands = {
    .on_command = on_command, .answer = answer, .filter = filter};
