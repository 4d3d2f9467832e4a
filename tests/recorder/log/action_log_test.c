#include "recorder/log/action_log.h"
#include "tests/support/unit.h"

static const struct action note = {"agent", "ci", "relay", "note"};

static struct action_log open_log(const struct scratch *scratch) {
    struct error err;
    struct action_chain empty;
    struct action_log log;
    action_chain_init(&empty);
    action_log_init(&log, file_open(scratch->fd, "log", O_RDWR | O_CREAT, &err), &empty);
    return log;
}

Test(action_log, fields_cannot_replace_the_frame_of_an_entry) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    struct action_log log = open_log(&scratch);
    AUTO_BYTES struct bytes text = {.limit = KIB};
    struct error err;
    cr_assert(action_log_append(
        &log, &note, 1500, 42,
        unit_json("{'prev': 'x', 'seq': 9, 'actor': 'system', 'text': 'a\\nb'}"), &err));
    cr_assert(file_read_all(log.fd, &text, &err));
    cr_assert_str_eq(
        text.data,
        "{\"seq\":1,\"time\":\"1970-01-01T00:00:01.500Z\",\"ms\":42,\"actor\":\"agent\","
        "\"key\":\"ci\",\"source\":\"relay\",\"type\":\"note\",\"text\":\"a\\nb\",\"prev\":"
        "\"0000000000000000000000000000000000000000000000000000000000000000\"}\n");
    cr_assert(action_line_is(bytes_span(&text), "note") &&
              !action_line_is(bytes_span(&text), "not"));
    close(log.fd);
}

Test(action_log, a_change_to_any_byte_shows_however_the_log_is_cut) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    struct action_log log = open_log(&scratch);
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct error err;
    for (int i = 0; i < 3; i++)
        cr_assert(action_log_append(&log, &note, i, i, NULL, &err));
    cr_assert(file_read_all(log.fd, &text, &err));
    for (size_t at = 0; at < 2 * text.len; at++) {
        bool changed = at >= text.len;
        size_t place = changed ? at - text.len : at;
        text.data[place] = (char)(text.data[place] ^ changed);
        struct action_chain chain;
        action_chain_init(&chain);
        bool intact = action_chain_feed(&chain, (struct span){text.data, place}, &err) &&
                      action_chain_feed(&chain, span_from(bytes_span(&text), place), &err) &&
                      text_equals(chain.head.hex, log.head.hex);
        cr_assert_eq(intact, !changed, "byte %zu", place);
        action_chain_clear(&chain);
        text.data[place] = (char)(text.data[place] ^ changed);
    }
    close(log.fd);
}

Test(action_log, a_full_log_takes_only_its_last_entry) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    struct action_log log = open_log(&scratch);
    struct error err;
    log.size = ACTION_LOG_LIMIT - 10;
    cr_assert_not(action_log_append(&log, &note, 0, 0, NULL, &err));
    cr_assert(err.kind == ERR_LIMIT && log.seq == 0);
    cr_assert(action_log_append(&log, &(struct action){"system", NULL, "relay", "session.end"}, 0,
                                0, NULL, &err));
    close(log.fd);
}
