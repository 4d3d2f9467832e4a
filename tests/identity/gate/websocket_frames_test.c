#include "identity/gate/websocket_frames.h"

#include "base/memory.h"

#include <criterion/criterion.h>

Test(websocket_frames, where_the_input_is_cut_changes_nothing) {
    static const char wire[] = "\x01\x82\1\2\3\4`e"       /* "ag" */
                               "\x80\xfe\0\3\1\2\3\4dlw"; /* "ent", with a long length */
    for (size_t step = 1; step < sizeof wire; step++) {
        AUTO_FREE struct frame_reader *reader = memory_new(sizeof *reader);
        AUTO_BYTES struct bytes text = {.limit = 100};
        struct frame_piece piece;
        struct error err;
        for (size_t at = 0; at < sizeof wire - 1; at += step) {
            struct span in = {wire + at,
                              (sizeof wire - 1 - at < step ? sizeof wire - 1 - at : step)};
            while (in.len && frame_read(reader, &in, &piece) == FRAME_DONE)
                bytes_format(&text, &err, "%.*s%s", (int)piece.payload.len, piece.payload.data,
                             piece.last ? "." : "");
        }
        cr_assert_str_eq(text.data, "agent.");
    }
}

Test(websocket_frames, an_unmasked_frame_is_refused) {
    AUTO_FREE struct frame_reader *reader = memory_new(sizeof *reader);
    struct frame_piece piece;
    struct span in = SPAN("\x81\x05hello");
    cr_assert_eq(frame_read(reader, &in, &piece), FRAME_BAD);
}

Test(websocket_frames, a_length_takes_its_shortest_form) {
    char head[FRAME_MAX_HEAD];
    cr_assert_eq(frame_write_head(FRAME_TEXT, true, 125, head), 2);
    cr_assert_eq(frame_write_head(FRAME_TEXT, true, 126, head), 4);
    cr_assert_eq(frame_write_head(FRAME_TEXT, true, 65535, head), 4);
    cr_assert_eq(frame_write_head(FRAME_TEXT, false, 65536, head), 10);
    cr_assert_arr_eq(head, "\x01\x7f\0\0\0\0\0\1\0\0", 10);
}
