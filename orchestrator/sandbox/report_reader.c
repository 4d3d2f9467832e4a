#include "orchestrator/sandbox/report_reader.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/stream.h"

struct report_reader {
    struct stream *stream; /* NULL once it has ended */
    void (*on_report)(void *user, struct report report);
    void *user;
    union {
        struct report report;
        char bytes[sizeof(struct report)];
    } next;
    size_t next_len;
};

static void take(struct report_reader *reader, struct report report) {
    int64_t now_ms = clock_wall_ms();
    if (report.kind != REPORT_CLOCK_WANTED)
        reader->on_report(reader->user, report);
    else if (!stream_queued(reader->stream)) /* a guest that reads no answer gets no more */
        stream_write(reader->stream, (struct span){(const char *)&now_ms, sizeof now_ms});
}

static void on_data(void *user, struct span data) {
    struct report_reader *reader = user;
    for (size_t i = 0; i < data.len; i++) {
        reader->next.bytes[reader->next_len++] = data.data[i];
        reader->next_len %= sizeof reader->next;
        if (!reader->next_len)
            take(reader, reader->next.report);
    }
}

static void on_end(void *user, bool failed) {
    (void)failed;
    struct report_reader *reader = user;
    stream_close(reader->stream);
    reader->stream = NULL;
}

struct report_reader *report_reader_new(uv_loop_t *loop, int fd,
                                        void (*on_report)(void *user, struct report report),
                                        void *user) {
    static const struct stream_events events = {on_data, NULL, on_end, NULL};
    struct report_reader *reader = memory_new(sizeof *reader);
    *reader = (struct report_reader){.on_report = on_report, .user = user};
    reader->stream = stream_new(loop, fd, &events, reader);
    return reader;
}

void report_reader_send(struct report_reader *reader, enum order order) {
    if (reader && reader->stream)
        stream_write(reader->stream, (struct span){&(char){(char)order}, 1});
}

void report_reader_finish(struct report_reader *reader) {
    if (!reader)
        return;
    char rest[4 * KIB];
    for (ssize_t got;
         reader->stream && (got = read(stream_fd(reader->stream), rest, sizeof rest)) > 0;)
        on_data(reader, (struct span){rest, (size_t)got});
    stream_close(reader->stream);
    free(reader);
}
