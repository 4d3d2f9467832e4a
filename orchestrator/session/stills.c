#include "orchestrator/session/stills.h"

#include "base/file.h"
#include "base/memory.h"
#include "orchestrator/session/capture.h"
#include "recorder/report.h"

#define DELAY_MS 300
#define BEFORE_THINNING 20 /* after each so many, they are four times as far apart */

struct stills {
    struct session *session;
    struct timer *due;
    int64_t seq, count, bytes, saved_frame_number;
};

/* The report does without a still that cannot be written. */
static void save(void *user) {
    struct stills *stills = user;
    struct capture_frame frame = capture_frame(stills->session->capture);
    struct error err;
    if (!stills->seq || !frame.jpeg.len || frame.number == stills->saved_frame_number ||
        (size_t)stills->bytes + frame.jpeg.len + 32 > REPORT_STILLS_LIMIT)
        return;
    AUTO_FD int fd =
        file_open(SESSION_FOLDER_FD, REPORT_STILLS, O_WRONLY | O_CREAT | O_APPEND, &err);
    AUTO_FREE char *line = memory_format("%lld %s\n", (long long)stills->seq, frame.jpeg.data);
    if (fd >= 0 && file_write_all(fd, span_of(line), &err))
        stills->bytes += (int64_t)strlen(line);
    stills->count++;
    stills->seq = 0;
    stills->saved_frame_number = frame.number;
}

void stills_want(struct stills *stills, int64_t seq) {
    int64_t halvings = stills->count / BEFORE_THINNING;
    stills->seq = seq;
    timer_ensure(stills->due, (int64_t)DELAY_MS << (halvings < 12 ? 2 * halvings : 24));
}

void stills_flush(struct stills *stills) {
    timer_stop(stills->due);
    save(stills);
}

struct stills *stills_new(struct session *session) {
    struct stills *stills = memory_new(sizeof *stills);
    stills->session = session;
    stills->due = timer_new(session->loop, save, stills);
    return stills;
}

void stills_free(struct stills *stills) {
    timer_free(stills->due);
    free(stills);
}
