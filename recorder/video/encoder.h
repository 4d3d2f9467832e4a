/* H.264 in fragmented MP4, on wall-clock time: a picture lasts until the next one, so a still page
 * costs nothing. A picture's length is known only when the next arrives, so the newest is always
 * held back; adding the same picture once more gets it onto the disk. */
#pragma once
#include "base/error.h"

#include <libavutil/frame.h>

#define ENCODER_FRAGMENT_MS 500

struct encoder;

/* Borrows `fd`. */
struct encoder *encoder_new(int fd, int width, int height, struct error *err);
void encoder_free(struct encoder *encoder);

/* Shows `picture` from `ms` on; the first starts at 0. Writes a fragment if `flush` is set or one
 * has grown to ENCODER_FRAGMENT_MS. */
bool encoder_add(struct encoder *encoder, AVFrame *picture, int64_t ms, bool flush,
                 struct error *err);
/* The same for the picture that is on show. At rest that may be NULL, and is repeated once only. */
bool encoder_repeat(struct encoder *encoder, AVFrame *picture, int64_t ms, bool flush,
                    struct error *err);
/* Frees x264's memory until the next encoder_add, which then costs a keyframe. `picture` is the one
 * on show. */
bool encoder_rest(struct encoder *encoder, AVFrame *picture, struct error *err);
bool encoder_finish(struct encoder *encoder, int64_t end_ms, struct error *err);
