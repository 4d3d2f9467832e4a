#include "cdp/gather.h"
#include "cdp/message.h"
#include "tests/support/unit.h"

Test(cdp_message, a_command_is_rewritten_with_its_payload_untouched) {
    struct span text = SPAN("{\"params\": {\"a\": \"\\ud83d\", \"b\": 0.10}, \"sessionId\": \"S1\","
                            " \"\\u006dethod\": \"Page.\\u0065nable\", \"id\": 7.0}");
    struct cdp_message message;
    struct cdp_pieces pieces;
    struct error err;
    cr_assert(cdp_message_read_command(text, &message, &err));
    cdp_message_write(&message, &pieces);
    AUTO_BYTES struct bytes out = {.limit = KIB};
    for (size_t i = 0; i < pieces.count; i++)
        bytes_add(&out, pieces.parts[i], &err);
    cr_assert_str_eq(out.data,
                     "{\"id\":7,\"method\":\"Page.enable\",\"params\":{\"a\": \"\\ud83d\", "
                     "\"b\": 0.10},\"sessionId\":\"S1\"}");
    cr_assert_eq(pieces.len, out.len);
}

Test(cdp_message, a_refused_command_still_gives_its_id) {
    const char *const texts[] = {
        "{\"method\":\"A.b\",\"\\u006dethod\":\"C.d\",\"id\":3}",
        "{\"method\":\"A.b\",\"result\":{},\"id\":3}",
        "{\"method\":\"A.b\\\",\\\"x\",\"id\":3}",
        "{\"method\":\"A.b\",\"sessionId\":\"\\\"\",\"id\":3}",
        "{\"id\":3,\"method\":\"A.b\"} trailing",
        "{\"id\":3}",
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        struct cdp_message message;
        struct error err;
        cr_assert_not(cdp_message_read_command(span_of(texts[i]), &message, &err), "%s", texts[i]);
        cr_assert(message.has_id && message.id == 3, "%s", texts[i]);
    }
}

Test(cdp_message, nesting_is_taken_up_to_the_limit) {
    for (int depth = CDP_COMMAND_DEPTH; depth <= CDP_COMMAND_DEPTH + 1; depth++) {
        char opens[CDP_COMMAND_DEPTH], closes[CDP_COMMAND_DEPTH];
        memset(opens, '[', sizeof opens);
        memset(closes, ']', sizeof closes);
        AUTO_FREE char *text =
            memory_format("{\"id\":1,\"method\":\"A.b\",\"params\":{\"a\":%.*s%.*s}}", depth - 1,
                          opens, depth - 1, closes);
        struct cdp_message message;
        struct error err;
        cr_assert_eq(cdp_message_read_command(span_of(text), &message, &err),
                     depth == CDP_COMMAND_DEPTH);
    }
}

Test(cdp_gather, past_the_limit_the_envelope_is_kept_wherever_the_pieces_are_cut) {
    struct span text = SPAN("{\"method\":\"A.b\",\"params\":{\"id\":[\"}\\\"\\\\\"]},\"id\":9}");
    for (size_t cut = 0; cut <= text.len; cut++) {
        for (size_t limit = text.len - 1; limit <= text.len; limit++) {
            struct cdp_gather gather = {.buffer.limit = limit};
            cdp_gather_add(&gather, (struct span){text.data, cut});
            struct span got = cdp_gather_finish(&gather, span_from(text, cut));
            cr_assert_eq(gather.oversized, limit < text.len);
            cr_assert(span_equals(
                got, gather.oversized ? "{\"method\":\"A.b\",\"params\":{},\"id\":9}" : text.data));
            cdp_gather_reset(&gather);
        }
    }
}
