#include "recorder/video/canvas.h"
#include "recorder/video/encoder.h"
#include "recorder/video/mp4.h"
#include "recorder/video/video.h"
#include "tests/support/unit.h"

#include <libavutil/log.h>
#include <sys/mman.h>

/* Pictures every 100 ms up to 1.2 s, from a recorder that never finished. */
static void record(struct bytes *out) {
    struct error err;
    av_log_set_level(AV_LOG_QUIET);
    AUTO_FD int fd = memfd_create("video", 0);
    struct canvas *canvas = canvas_new(64, 48, &err);
    struct encoder *encoder = encoder_new(fd, 64, 48, &err);
    cr_assert(canvas && encoder, "%s", err.message);
    cr_assert_not(canvas_draw_jpeg(canvas, SPAN("\xff\xd8 no picture"), &err));
    for (int ms = 0; ms <= 1200; ms += 100)
        cr_assert(encoder_add(encoder, canvas_picture(canvas), ms, ms >= 1100, &err));
    cr_assert(lseek(fd, 0, SEEK_SET) == 0 && file_read_all(fd, out, &err));
    encoder_free(encoder);
    canvas_free(canvas);
}

Test(video, a_file_that_is_cut_anywhere_is_repaired_and_stretched_to_the_end) {
    AUTO_BYTES struct bytes whole = {.limit = MIB};
    record(&whole);
    int64_t longest = 0;
    for (size_t len = 0; len <= whole.len; len++) {
        struct error err;
        AUTO_FD int fd = memfd_create("cut", 0);
        int64_t found = 0, stretched = 0, again = 0;
        cr_assert(file_write_all(fd, (struct span){whole.data, len}, &err) &&
                  mp4_repair(fd, 0, &found, &err) && mp4_repair(fd, 9000, &stretched, &err) &&
                  mp4_repair(fd, 0, &again, &err));
        cr_assert(found >= longest && again == (found ? 9000 : 0), "cut at %zu", len);
        longest = found;
    }
    cr_assert(longest >= 1200 && longest <= 1201, "%lld", (long long)longest);
}

Test(video, a_damaged_file_does_no_harm) {
    AUTO_BYTES struct bytes whole = {.limit = MIB};
    record(&whole);
    uint32_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        struct error err;
        int64_t length = 0;
        AUTO_FD int fd = memfd_create("damaged", 0);
        cr_assert(file_write_all(fd, bytes_span(&whole), &err));
        for (int i = 0; i < 8; i++)
            cr_assert_eq(pwrite(fd, &seed, 2, (off_t)(unit_random(&seed) % (whole.len - 2))), 2);
        cr_assert(mp4_repair(fd, 9000, &length, &err));
        cr_assert_leq(lseek(fd, 0, SEEK_END), (off_t)whole.len);
    }
}

Test(video, an_encoder_at_rest_repeats_its_picture_and_wakes_for_the_next) {
    struct error err;
    av_log_set_level(AV_LOG_QUIET);
    AUTO_FD int fd = memfd_create("video", 0);
    struct canvas *canvas = canvas_new(64, 48, &err);
    struct encoder *encoder = encoder_new(fd, 64, 48, &err);
    AVFrame *picture = canvas_picture(canvas);
    int64_t length = 0;
    cr_assert(encoder_add(encoder, picture, 0, false, &err) &&
              encoder_rest(encoder, picture, &err) &&
              encoder_repeat(encoder, NULL, 3000, true, &err) && mp4_repair(fd, 0, &length, &err));
    cr_assert_eq(length, 3000);
    cr_assert(encoder_add(encoder, picture, 3002, false, &err) &&
              encoder_rest(encoder, picture, &err) && encoder_finish(encoder, 7000, &err) &&
              mp4_repair(fd, 0, &length, &err));
    cr_assert_eq(length, 7000);
    encoder_free(encoder);
    canvas_free(canvas);
}

Test(video, the_canvas_is_even_and_bounded) {
    struct video_size odd = video_canvas(801, 603), large = video_canvas(3840, 2160);
    cr_assert(odd.width == 802 && odd.height == 604 && large.width == 1920 && large.height == 1080);
}
