#include "orchestrator/session/stills.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/tabs.h"
#include "recorder/evidence/report.h"

#define DELAY_MS 300
#define BEFORE_THINNING 20 /* after each so many, they are four times as far apart */

struct stills {
    struct session *session;
    const struct documents *documents;
    struct timer *due;
    int64_t seq, count, bytes, saved_number;
    int tab;
    int64_t navigated_ms, screenshot_ms; /* by the wall clock */
    bool is_due, has_asked;
};

/* The time from which pictures show the tab's present page; 0 while they may show the last. */
static int64_t page_shown_ms(const struct stills *stills) {
    const char *target = tabs_target(stills->session->tabs, stills->tab);
    const struct document *document = documents_find(stills->documents, target);
    int64_t from_ms = document ? document->painted_ms : 0;
    from_ms = from_ms ? from_ms : stills->screenshot_ms;
    return from_ms && from_ms < stills->navigated_ms ? stills->navigated_ms : from_ms;
}

bool stills_await_page(const struct stills *stills) {
    const struct picture *picture = capture_picture(stills->session->capture, PICTURE_PAINTED);
    int64_t from_ms = stills->seq ? page_shown_ms(stills) : 0;
    return stills->seq &&
           (!from_ms || picture->frame.drawn_wall_ms < from_ms ||
            !text_equals(picture->frame.tab, tabs_target(stills->session->tabs, stills->tab)));
}

/* The report does without a still that cannot be written. */
static void save(struct stills *stills) {
    const struct picture *picture = capture_picture(stills->session->capture, PICTURE_PAINTED);
    struct error err;
    if (!stills->seq || stills_await_page(stills))
        return;
    int64_t seq = stills->seq;
    stills->seq = 0;
    stills->is_due = false;
    if (!picture->jpeg.len || picture->number == stills->saved_number ||
        (size_t)stills->bytes + picture->jpeg.len + 32 > REPORT_STILLS_LIMIT)
        return;
    AUTO_FD int fd =
        file_open(SESSION_FOLDER_FD, REPORT_STILLS, O_WRONLY | O_CREAT | O_APPEND, &err);
    AUTO_FREE char *line = memory_format("%lld %s\n", (long long)seq, picture->jpeg.data);
    if (fd >= 0 && file_write_all(fd, span_of(line), &err))
        stills->bytes += (int64_t)strlen(line);
    stills->count++;
    stills->saved_number = picture->number;
}

void stills_note_change(struct stills *stills) {
    if (!stills->is_due)
        return;
    save(stills);
    if (!stills->seq || stills->has_asked || !page_shown_ms(stills))
        return;
    stills->has_asked = true; /* the page may have been drawn just before it said so */
    capture_refresh(stills->session->capture);
}

static void on_due(void *user) {
    struct stills *stills = user;
    stills->is_due = stills->seq != 0;
    stills_note_change(stills);
}

void stills_note_screenshot(struct stills *stills) {
    stills->screenshot_ms = clock_wall_ms() - 1;
}

void stills_want(struct stills *stills, int64_t seq, int tab, bool is_navigation) {
    int64_t halvings = stills->count / BEFORE_THINNING;
    int shown = tabs_shown(stills->session->tabs);
    if (tab && tab != shown)
        return;
    if (is_navigation) /* a page that only changes its address draws the new content later */
        stills->navigated_ms = clock_wall_ms();
    stills->seq = seq;
    stills->tab = shown;
    stills->is_due = stills->has_asked = false;
    bool starts_anew = is_navigation && !halvings;
    (starts_anew ? timer_start : timer_ensure)(
        stills->due, (int64_t)DELAY_MS << (halvings < 12 ? 2 * halvings : 24));
}

void stills_flush(struct stills *stills) {
    timer_stop(stills->due);
    save(stills);
    stills->is_due = false;
}

struct stills *stills_new(struct session *session, const struct documents *documents) {
    struct stills *stills = memory_new(sizeof *stills);
    *stills = (struct stills){.session = session, .documents = documents};
    stills->due = timer_new(session->loop, on_due, stills);
    return stills;
}

void stills_free(struct stills *stills) {
    timer_free(stills->due);
    free(stills);
}
