#include "orchestrator/session/video/stills.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"
#include "recorder/evidence/report.h"

#include <sys/param.h>

#define DELAY_MS 300
#define STILLS_PER_STEP 20 /* after each so many, they are four times as far apart */
#define MAX_STEPS 12

struct stills {
    struct session *session;
    const struct tabs *tabs;
    const struct documents *documents;
    const struct frame_queue *frames;
    const struct recording *recording;
    struct screencast *screencast;
    struct timer *due;
    int64_t seq; /* of the entry that waits for its still, or 0 */
    int tab;     /* which was on show then */
    bool is_due, has_asked_for_frame;
    int64_t count, bytes, saved_number;
    int64_t navigated_wall_ms, screenshot_wall_ms;
};

static const char *target_of_tab(const struct stills *stills) {
    const struct target *tab = tabs_find_number(stills->tabs, stills->tab);
    return tab ? tab->id : NULL;
}

/* The time from which frames show the tab's present page, or 0 while they may show the last one. */
static int64_t page_shown_ms(const struct stills *stills) {
    const struct document *document = documents_find(stills->documents, target_of_tab(stills));
    int64_t from_ms = document ? document->painted_ms : 0;
    if (!from_ms)
        from_ms = stills->screenshot_wall_ms;
    return from_ms ? MAX(from_ms, stills->navigated_wall_ms) : 0;
}

bool stills_await_page(const struct stills *stills) {
    if (!stills->seq)
        return false;
    const struct frame_source *source = &frame_queue_newest(stills->frames, FRAME_PAINTED)->source;
    int64_t from_ms = page_shown_ms(stills);
    return !from_ms || source->drawn_wall_ms < from_ms ||
           !text_equals(source->tab, target_of_tab(stills));
}

/* The report does without a still that cannot be written. */
static void write_still(struct stills *stills, int64_t seq, const struct screen_frame *frame) {
    struct error err;
    AUTO_FD int fd =
        file_open(SESSION_FOLDER_FD, REPORT_STILLS, O_WRONLY | O_CREAT | O_APPEND, &err);
    AUTO_FREE char *line = memory_format("%lld %s\n", (long long)seq, frame->jpeg.data);
    if (fd >= 0 && file_write_all(fd, span_of(line), &err))
        stills->bytes += (int64_t)strlen(line);
    stills->count++;
    stills->saved_number = frame->number;
}

static void save_if_shown(struct stills *stills) {
    const struct screen_frame *frame = frame_queue_newest(stills->frames, FRAME_PAINTED);
    int64_t seq = stills->seq;
    if (!seq || stills_await_page(stills))
        return;
    stills->seq = 0;
    stills->is_due = false;
    bool has_room = (size_t)stills->bytes + frame->jpeg.len + 32 <= REPORT_STILLS_LIMIT;
    if (frame->jpeg.len && frame->number != stills->saved_number && has_room)
        write_still(stills, seq, frame);
}

static void try_saving(void *user) {
    struct stills *stills = user;
    if (!stills->is_due)
        return;
    save_if_shown(stills);
    if (!stills->seq || stills->has_asked_for_frame || !page_shown_ms(stills))
        return;
    /* The page may have been drawn just before it said so, and then no further frame comes. */
    stills->has_asked_for_frame = true;
    screencast_refresh(stills->screencast);
}

static void on_due(void *user) {
    struct stills *stills = user;
    stills->is_due = stills->seq != 0;
    try_saving(stills);
}

static void on_frame(void *user, enum frame_stage stage) {
    if (stage == FRAME_PAINTED)
        try_saving(user);
}

void stills_note_screenshot(struct stills *stills) {
    stills->screenshot_wall_ms = clock_wall_ms() - 1;
}

static void on_entry_logged(void *user, const struct journal_entry *entry) {
    struct stills *stills = user;
    if (!entry->is_visible || !recording_is_on(stills->recording) ||
        frame_queue_is_closed(stills->frames))
        return;
    screencast_end_pause(stills->screencast); /* the newest frame is from before the entry */
    int shown = tabs_shown_number(stills->tabs);
    int64_t tab = json_int_or(entry->fields, "tab", 0);
    if (tab && tab != shown)
        return;
    bool is_navigation = text_equals(entry->action->type, "navigate");
    if (is_navigation) /* a page that only changes its address draws the new content later */
        stills->navigated_wall_ms = clock_wall_ms();
    stills->seq = entry->seq;
    stills->tab = shown;
    stills->is_due = stills->has_asked_for_frame = false;
    int64_t steps = MIN(stills->count / STILLS_PER_STEP, MAX_STEPS);
    if (is_navigation && !steps)
        timer_start(stills->due, DELAY_MS);
    else
        timer_ensure(stills->due, (int64_t)DELAY_MS << (2 * steps));
}

void stills_flush(struct stills *stills) {
    timer_stop(stills->due);
    save_if_shown(stills);
    stills->is_due = false;
}

struct stills *stills_new(struct session *session, const struct tabs *tabs,
                          struct documents *documents, struct frame_queue *frames,
                          const struct recording *recording, struct screencast *screencast) {
    static const struct journal_events journal_events = {.on_entry_logged = on_entry_logged};
    static const struct documents_events documents_events = {.on_reported = try_saving};
    static const struct frame_queue_events frame_events = {.on_frame = on_frame};
    struct stills *stills = memory_new(sizeof *stills);
    *stills =
        (struct stills){session, tabs, documents, frames, recording, .screencast = screencast};
    stills->due = timer_new(session->loop, on_due, stills);
    journal_subscribe(session->journal, &journal_events, stills);
    documents_subscribe(documents, &documents_events, stills);
    frame_queue_subscribe(frames, &frame_events, stills);
    return stills;
}

static void destroy(void *user) {
    struct stills *stills = user;
    timer_free(stills->due);
    free(stills);
}

const struct part stills_part = {.free = destroy};
