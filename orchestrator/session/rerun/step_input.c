#include "orchestrator/session/rerun/step_input.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "cdp/input.h"
#include "recorder/masking/marks.h"

#include <sys/param.h>

EMBED_TEXT(steps_script, "orchestrator/session/rerun/steps.js");

/* The parts of an entry's `place`, which page/observer.js writes. */
enum place_part { PLACE_HOW = 2, PLACE_DRAGGED = 4 };

struct frame {
    struct cdp_pipe *pipe;
    const char *session;
};

/* Nothing waits for the page, because a dialog would hold up the reply. The browser keeps the
 * events in order. */
static void send_event(void *user, const char *method, json_t *params) {
    const struct frame *frame = user;
    cdp_call(frame->pipe, frame->session, method, params, NULL, NULL);
}

static struct span place_part(const json_t *step, enum place_part wanted) {
    struct span rest = json_span(json_at(step, "place")), part = {0};
    for (int i = 0; i <= (int)wanted; i++)
        part = span_cut(&rest, '/');
    return part;
}

static struct point read_pair(struct span text) {
    struct point pair = {0};
    cdp_number(span_cut(&text, ','), &pair.x);
    cdp_number(text, &pair.y);
    return pair;
}

/* The recorded point, in the box around all of the element's quads. */
static bool find_point(const json_t *quads, struct point percent, struct point *out) {
    struct point low = {1e9, 1e9}, high = {-1e9, -1e9};
    size_t index;
    json_t *quad;
    json_array_foreach (quads, index, quad) {
        for (size_t i = 0; i + 1 < json_array_size(quad); i += 2) {
            struct point corner = {json_number_value(json_array_get(quad, i)),
                                   json_number_value(json_array_get(quad, i + 1))};
            low = (struct point){MIN(low.x, corner.x), MIN(low.y, corner.y)};
            high = (struct point){MAX(high.x, corner.x), MAX(high.y, corner.y)};
        }
    }
    *out = (struct point){low.x + (high.x - low.x) * percent.x / 100,
                          low.y + (high.y - low.y) * percent.y / 100};
    return low.x <= high.x;
}

static void on_quads(void *user, const struct cdp_message *reply) {
    struct step_input *input = user;
    struct input_target target = {send_event,
                                  &(struct frame){input->session->pipe, reply->session}};
    struct error err;
    struct point at;
    json_auto_t *quads = cdp_parse(cdp_find(reply->result, "quads"), &err);
    input->replies_owed--;
    input->is_done = find_point(quads, read_pair(place_part(input->step, PLACE_HOW)), &at);
    if (!input->is_done)
        return;
    struct point moved = read_pair(place_part(input->step, PLACE_DRAGGED));
    if (text_equals(json_text_at(input->step, "type"), "drag"))
        input_drag(target, at, (struct point){at.x + moved.x, at.y + moved.y});
    else
        input_click(target, at, json_text_or(input->step, "button", "left"),
                    (int)json_int_or(input->step, "count", 1));
}

static void use_keyboard(const json_t *step, struct input_target target) {
    struct span text = span_of(json_text_or(step, "text", MARK_PLAIN));
    if (text_equals(json_text_at(step, "type"), "key"))
        input_press(target, json_text_or(step, "keys", ""));
    else if (span_equals(place_part(step, PLACE_HOW), "keys"))
        input_type(target, text);
    else
        input_insert(target, text);
}

static void on_searched(void *user, const struct cdp_message *reply) {
    struct step_input *input = user;
    char element[CDP_ID_SIZE * 2];
    bool is_element = cdp_string_equals(cdp_find(reply->result, "result.subtype"), "node");
    bool is_done = span_equals(cdp_find(reply->result, "result.value"), "true");
    input->replies_owed--;
    if (input->is_found || (!is_element && !is_done))
        return;
    input->is_found = true;
    if (is_element && text_has_word("click drag", json_text_or(input->step, "type", ""))) {
        CDP_GET(reply->result, "result.objectId", element);
        input->replies_owed += cdp_call(input->session->pipe, reply->session, "DOM.getContentQuads",
                                        json_pack("{ss}", "objectId", element), on_quads, input);
        return;
    }
    if (is_element)
        use_keyboard(input->step,
                     (struct input_target){send_event,
                                           &(struct frame){input->session->pipe, reply->session}});
    input->is_done = true;
}

void step_input_try(struct step_input *input, bool is_lenient) {
    AUTO_FREE char *step = json_compact(input->step);
    AUTO_FREE char *expression = memory_format("(%.*s)(" OBSERVER_FIELDS ", %s, %d)",
                                               (int)(strrchr(steps_script, '}') - steps_script) + 1,
                                               steps_script, step, is_lenient);
    input->is_found = false;
    for (const struct target *target = NULL; (target = tabs_next(input->tabs, target));)
        if (target->tab == json_int_or(input->step, "tab", 0))
            input->replies_owed +=
                observer_ask(input->observer, target->id, expression, on_searched, input);
}
