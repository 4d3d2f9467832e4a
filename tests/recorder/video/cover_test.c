#include "recorder/video/canvas.h"
#include "recorder/video/cover.h"
#include "tests/support/unit.h"

Test(cover, what_lies_outside_the_frame_is_left_out) {
    struct cover cover = {0};
    cover_add(&cover, (struct cover_box){0, 1, 1, 2});
    cover_add(&cover, (struct cover_box){0.5, 0.5, 0.5, 0.6});
    cr_assert_eq(cover.count, 0);
    cover_add(&cover, (struct cover_box){-1e300, 0.5, 1e300, 2});
    struct cover_pixels area = cover_pixels_of(cover.boxes[0], 100, 100);
    cr_assert(area.left == 0 && area.top == 48 && area.right == 100 && area.bottom == 100);
}

Test(cover, a_box_past_the_limit_is_still_covered) {
    struct cover cover = {0};
    for (int i = 0; i < COVER_MAX_BOXES; i++)
        cover_add(&cover, (struct cover_box){0, 0, 0.25, 0.25});
    cr_assert_eq(cover.boxes[COVER_MAX_BOXES - 1].right, 0.25);
    cover_add(&cover, (struct cover_box){0.5, 0.5, 0.75, 1});
    struct cover_box last = cover.boxes[COVER_MAX_BOXES - 1];
    cr_assert_eq(cover.count, COVER_MAX_BOXES);
    cr_assert(last.left == 0 && last.top == 0 && last.right == 0.75 && last.bottom == 1);
}

Test(cover, a_frame_clips_and_scales_what_it_shows) {
    struct cover_box box =
        cover_place((struct cover_box){0.5, -1, 2, 0.5}, (struct cover_box){0.5, 0.5, 1, 1});
    cr_assert(box.left == 0.75 && box.top == 0.5 && box.right == 1 && box.bottom == 0.75);
}

Test(cover, it_is_painted_where_a_narrow_frame_lies_on_the_canvas) {
    struct error err;
    AUTO_BYTES struct bytes jpeg = {.limit = MIB};
    struct canvas *narrow = canvas_new(64, 48, &err), *wide = canvas_new(192, 48, &err);
    cr_assert(canvas_write_jpeg(narrow, &jpeg, &err));
    cr_assert(canvas_draw_jpeg(wide, bytes_span(&jpeg), &err));
    cr_assert(canvas_cover(wide, &(struct cover){1, {{0.5, 0.5, 1, 1}}}, &err));
    const AVFrame *picture = canvas_picture(wide);
    const uint8_t *last_row = picture->data[0] + (ptrdiff_t)47 * picture->linesize[0];
    cr_assert(last_row[96] == COVER_GREY && last_row[127] == COVER_GREY);
    cr_assert(last_row[80] > 250 && last_row[128] != COVER_GREY && picture->data[0][100] > 250);
    cr_assert_not(canvas_cover(wide, &(struct cover){.count = COVER_MAX_BOXES + 1}, &err));
    canvas_free(narrow);
    canvas_free(wide);
}
