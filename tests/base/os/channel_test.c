#include "base/os/channel.h"
#include "base/os/process.h"
#include "tests/support/unit.h"

struct received {
    struct bytes data;
    int notes, messages;
    bool ended;
};

static void on_note(void *user, const char *type, json_t *note) {
    ((struct received *)user)->notes +=
        text_equals(type, "hello") && json_int_or(note, "n", 0) == 7;
}

static void on_data(void *user, struct span piece, bool last) {
    struct received *received = user;
    struct error err;
    cr_assert(bytes_add(&received->data, piece, &err));
    received->messages += last;
}

static void on_end(void *user) {
    ((struct received *)user)->ended = true;
}

Test(channel, all_that_was_sent_arrives_in_order_before_the_end) {
    static const struct channel_events events = {on_note, on_data, NULL, on_end};
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct error err;
    int near = -1, far = -1;
    cr_assert(process_socket_pair(&near, &far, &err));
    struct received received = {.data.limit = 8 * MIB}, unused = {0};
    struct channel *sender = channel_new(&loop, near, &events, &unused);
    channel_new(&loop, far, &events, &received);
    AUTO_FREE char *large = memset(memory_new(4 * MIB), 'x', 4 * MIB);
    channel_send_data(sender, (struct span[]){SPAN("<"), {large, 4 * MIB}}, 2, false);
    channel_send_note(sender, unit_json("{'type': 'hello', 'n': 7}"));
    channel_send_data(sender, &SPAN(">"), 1, true);
    channel_send_data(sender, &SPAN(""), 1, true);
    cr_assert_gt(channel_queued(sender), 0);
    channel_finish(sender);
    uv_run(&loop, UV_RUN_DEFAULT);
    cr_assert(received.ended && received.notes == 1 && received.messages == 2);
    cr_assert_eq(received.data.len, 4 * MIB + 2);
    cr_assert(text_starts(received.data.data, "<x") && text_ends(received.data.data, "x>"));
    bytes_clear(&received.data);
    cr_assert_eq(uv_loop_close(&loop), 0);
}
