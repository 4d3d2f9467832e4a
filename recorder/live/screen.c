#include "recorder/live/screen.h"

#include "base/memory.h"

#include <stdio.h>

#include <jpeglib.h>
#include <setjmp.h>

#define WHITE 255
#define BORDER 48
#define BAND 16 /* rows whose changes are reported as one area */

static size_t screen_bytes(const struct screen *screen) {
    return (size_t)screen->width * (size_t)screen->height * SCREEN_PIXEL;
}

void screen_init(struct screen *screen, int width, int height) {
    *screen = (struct screen){width, height, NULL, {0, 0, width, height}};
    screen->pixels = memset(memory_new(screen_bytes(screen)), WHITE, screen_bytes(screen));
}

struct drawing {
    struct jpeg_decompress_struct decoder; /* first, so that it leads to the drawing */
    struct jpeg_error_mgr errors;
    jmp_buf failed;
    struct screen *screen;
    const struct cover *cover;
    void (*on_changed)(void *user, struct screen_area area);
    void *user;
};

static void on_fault(j_common_ptr decoder) {
    longjmp(((struct drawing *)decoder)->failed, 1);
}

static void keep_quiet(j_common_ptr decoder) {
    (void)decoder;
}

/* Copies the row to its place, and widens `changed` by what differed. */
static void put_row(struct screen *screen, int y, const unsigned char *row,
                    struct screen_area *changed) {
    int from = 0, to = screen->frame.right - screen->frame.left;
    unsigned char *old =
        screen->pixels +
        ((size_t)y * (size_t)screen->width + (size_t)screen->frame.left) * SCREEN_PIXEL;
    if (memcmp(old, row, (size_t)to * SCREEN_PIXEL) == 0)
        return;
    while (memcmp(old + from * SCREEN_PIXEL, row + from * SCREEN_PIXEL, SCREEN_PIXEL) == 0)
        from++;
    while (memcmp(old + (to - 1) * SCREEN_PIXEL, row + (to - 1) * SCREEN_PIXEL, SCREEN_PIXEL) == 0)
        to--;
    memcpy(old + from * SCREEN_PIXEL, row + from * SCREEN_PIXEL,
           (size_t)(to - from) * SCREEN_PIXEL);
    from += screen->frame.left;
    to += screen->frame.left;
    if (!changed->bottom)
        *changed = (struct screen_area){from, y, to, 0};
    changed->left = from < changed->left ? from : changed->left;
    changed->right = to > changed->right ? to : changed->right;
    changed->bottom = y + 1;
}

static void cover_row(const struct drawing *drawing, int y, unsigned char *row) {
    for (size_t i = 0; i < drawing->cover->count && i < COVER_MAX_BOXES; i++) {
        struct cover_pixels area =
            cover_pixels_of(drawing->cover->boxes[i], (int)drawing->decoder.output_width,
                            (int)drawing->decoder.output_height);
        if (y >= area.top && y < area.bottom && area.left < area.right)
            memset(row + (size_t)area.left * SCREEN_PIXEL, COVER_GREY,
                   (size_t)(area.right - area.left) * SCREEN_PIXEL);
    }
}

static void place_frame(struct drawing *drawing, int width, int height) {
    struct screen *screen = drawing->screen;
    int left = (screen->width - width) / 2, top = (screen->height - height) / 2;
    struct screen_area frame = {left, top, left + width, top + height};
    if (memcmp(&frame, &screen->frame, sizeof frame) == 0)
        return;
    screen->frame = frame;
    memset(screen->pixels, BORDER, screen_bytes(screen));
    drawing->on_changed(drawing->user, (struct screen_area){0, 0, screen->width, screen->height});
}

/* The browser is asked for frames that fit, but a client's emulation can make them larger. */
static bool shrink_to_fit(struct jpeg_decompress_struct *decoder, const struct screen *screen) {
    decoder->scale_denom = 8;
    for (decoder->scale_num = 8; decoder->scale_num; decoder->scale_num--) {
        jpeg_calc_output_dimensions(decoder);
        if ((int)decoder->output_width <= screen->width &&
            (int)decoder->output_height <= screen->height)
            return true;
    }
    return false;
}

static bool draw(struct drawing *drawing, struct span jpeg) {
    struct jpeg_decompress_struct *decoder = &drawing->decoder;
    if (setjmp(drawing->failed))
        return false;
    jpeg_create_decompress(decoder);
    jpeg_mem_src(decoder, (const unsigned char *)jpeg.data, jpeg.len);
    jpeg_read_header(decoder, TRUE);
    decoder->out_color_space = JCS_EXT_RGBX;
    if (!shrink_to_fit(decoder, drawing->screen))
        return false;
    jpeg_start_decompress(decoder);
    place_frame(drawing, (int)decoder->output_width, (int)decoder->output_height);
    JSAMPARRAY row = decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE,
                                                decoder->output_width * SCREEN_PIXEL, 1);
    while (decoder->output_scanline < decoder->output_height) {
        struct screen_area changed = {0};
        for (int i = 0; i < BAND && decoder->output_scanline < decoder->output_height; i++) {
            int y = drawing->screen->frame.top + (int)decoder->output_scanline;
            jpeg_read_scanlines(decoder, row, 1);
            cover_row(drawing, y - drawing->screen->frame.top, row[0]);
            put_row(drawing->screen, y, row[0], &changed);
        }
        if (changed.bottom)
            drawing->on_changed(drawing->user, changed);
    }
    return true;
}

bool screen_draw_jpeg(struct screen *screen, struct span jpeg, const struct cover *cover,
                      void (*on_changed)(void *user, struct screen_area area), void *user,
                      struct error *err) {
    struct drawing drawing = {
        .screen = screen, .cover = cover, .on_changed = on_changed, .user = user};
    drawing.decoder.err = jpeg_std_error(&drawing.errors);
    drawing.errors.error_exit = on_fault;
    drawing.errors.output_message = keep_quiet;
    bool ok = draw(&drawing, jpeg);
    jpeg_destroy_decompress(&drawing.decoder);
    return ok || error_set(err, ERR_INVALID, "a frame could not be decoded");
}
