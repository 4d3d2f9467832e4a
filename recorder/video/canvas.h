/* The fixed picture that the video shows. Every captured frame is fitted into it, whatever its own
 * size. Runs in the recorder program alone, since it decodes what pages draw. */
#pragma once
#include "base/bytes.h"
#include "recorder/video/cover.h"

#include <libavutil/frame.h>

struct canvas;

/* Starts white, as a blank tab is. Sizes are even. */
struct canvas *canvas_new(int width, int height, struct error *err);
void canvas_free(struct canvas *canvas);

/* On failure the picture stays as it was. */
bool canvas_draw_jpeg(struct canvas *canvas, struct span jpeg, struct error *err);
/* Paints over parts of the frame that was drawn last. After a failure, show the picture to nobody.
 */
bool canvas_cover(struct canvas *canvas, const struct cover *cover, struct error *err);
bool canvas_write_jpeg(struct canvas *canvas, struct bytes *out, struct error *err);
/* Full-range YUV 4:2:0, as JPEG has it. Good until the next draw. */
AVFrame *canvas_picture(struct canvas *canvas);
