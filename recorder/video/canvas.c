#include "recorder/video/canvas.h"

#include "base/memory.h"

#include <libavcodec/avcodec.h>
#include <libswscale/swscale.h>

#define MAX_PIXELS ((int64_t)4096 * 4096)
#define WHITE 255
#define BORDER 48
#define JPEG_QUANTIZER 4

struct canvas {
    int width, height;
    int frame_left, frame_top, frame_width, frame_height; /* where the last one lies */
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *decoded, *picture;
    struct SwsContext *scaler;
};

static bool fill(struct canvas *canvas, int grey) {
    AVFrame *picture = canvas->picture;
    av_frame_unref(picture);
    picture->format = AV_PIX_FMT_YUVJ420P;
    picture->width = canvas->width;
    picture->height = canvas->height;
    if (av_frame_get_buffer(picture, 0) < 0)
        return false;
    for (int plane = 0; plane < 3; plane++)
        memset(picture->data[plane], plane ? 128 : grey,
               (size_t)picture->linesize[plane] * (size_t)(canvas->height >> (plane > 0)));
    return true;
}

struct canvas *canvas_new(int width, int height, struct error *err) {
    struct canvas *canvas = memory_new(sizeof *canvas);
    const AVCodec *codec = avcodec_find_decoder(AV_CODEC_ID_MJPEG);
    *canvas = (struct canvas){.width = width,
                              .height = height,
                              .decoder = avcodec_alloc_context3(codec),
                              .packet = av_packet_alloc(),
                              .decoded = av_frame_alloc(),
                              .picture = av_frame_alloc()};
    if (codec && canvas->decoder && canvas->packet && canvas->decoded && canvas->picture) {
        canvas->decoder->thread_count = 1;
        canvas->decoder->max_pixels = MAX_PIXELS;
        if (avcodec_open2(canvas->decoder, codec, NULL) == 0 && fill(canvas, WHITE))
            return canvas;
    }
    canvas_free(canvas);
    error_set(err, ERR_UNAVAILABLE, "FFmpeg cannot decode JPEG; install Debian's libavcodec");
    return NULL;
}

void canvas_free(struct canvas *canvas) {
    if (!canvas)
        return;
    avcodec_free_context(&canvas->decoder);
    av_packet_free(&canvas->packet);
    av_frame_free(&canvas->decoded);
    av_frame_free(&canvas->picture);
    sws_freeContext(canvas->scaler);
    free(canvas);
}

static void place_frame(struct canvas *canvas, int left, int top, int width, int height) {
    canvas->frame_left = left;
    canvas->frame_top = top;
    canvas->frame_width = width;
    canvas->frame_height = height;
}

/* Centres the frame. It shrinks if it must, and never grows, which would only blur it. */
static bool fit(struct canvas *canvas, const AVFrame *frame) {
    double scale = FFMIN(
        1.0, FFMIN((double)canvas->width / frame->width, (double)canvas->height / frame->height));
    int width = FFMAX(2, (int)(frame->width * scale + 1) & ~1);
    int height = FFMAX(2, (int)(frame->height * scale + 1) & ~1);
    width = FFMIN(width, canvas->width);
    height = FFMIN(height, canvas->height);
    /* The scaler wants its rows aligned. */
    int left = (canvas->width - width) / 2 & ~31, top = (canvas->height - height) / 2 & ~1;
    canvas->scaler =
        sws_getCachedContext(canvas->scaler, frame->width, frame->height, frame->format, width,
                             height, AV_PIX_FMT_YUVJ420P, SWS_BICUBIC, NULL, NULL, NULL);
    if (!canvas->scaler || !fill(canvas, BORDER))
        return false;
    place_frame(canvas, left, top, width, height);
    uint8_t *planes[4] = {0};
    for (int plane = 0; plane < 3; plane++)
        planes[plane] = canvas->picture->data[plane] +
                        (ptrdiff_t)(top >> (plane > 0)) * canvas->picture->linesize[plane] +
                        (left >> (plane > 0));
    return sws_scale(canvas->scaler, (const uint8_t *const *)frame->data, frame->linesize, 0,
                     frame->height, planes, canvas->picture->linesize) > 0;
}

bool canvas_draw_jpeg(struct canvas *canvas, struct span jpeg, struct error *err) {
    AVFrame *frame = canvas->decoded;
    bool ok = jpeg.len && av_new_packet(canvas->packet, (int)jpeg.len) == 0;
    if (ok)
        memcpy(canvas->packet->data, jpeg.data, jpeg.len);
    ok = ok && avcodec_send_packet(canvas->decoder, canvas->packet) == 0 &&
         avcodec_receive_frame(canvas->decoder, frame) == 0;
    av_packet_unref(canvas->packet);
    if (ok && frame->format == AV_PIX_FMT_YUVJ420P && frame->width == canvas->width &&
        frame->height == canvas->height) {
        av_frame_unref(canvas->picture);
        av_frame_move_ref(canvas->picture, frame); /* the decoded planes go straight to x264 */
        place_frame(canvas, 0, 0, canvas->width, canvas->height);
    } else if (ok) {
        ok = fit(canvas, frame);
    }
    av_frame_unref(frame);
    return ok || error_set(err, ERR_INVALID, "a frame could not be decoded");
}

static void paint(struct canvas *canvas, struct cover_pixels area) {
    AVFrame *picture = canvas->picture;
    for (int plane = 0; plane < 3; plane++) {
        int halved = plane > 0, left = (canvas->frame_left + area.left) >> halved;
        for (int y = area.top; y < area.bottom; y += 1 + halved)
            memset(picture->data[plane] +
                       (ptrdiff_t)((canvas->frame_top + y) >> halved) * picture->linesize[plane] +
                       left,
                   plane ? 128 : COVER_GREY, (size_t)FFMAX(area.right - area.left, 0) >> halved);
    }
}

bool canvas_cover(struct canvas *canvas, const struct cover *cover, struct error *err) {
    if (cover->count > COVER_MAX_BOXES ||
        (cover->count && av_frame_make_writable(canvas->picture) < 0))
        return error_set(err, ERR_SYSTEM, "masked text in a frame could not be covered");
    for (size_t i = 0; i < cover->count; i++)
        paint(canvas, cover_pixels_of(cover->boxes[i], canvas->frame_width, canvas->frame_height));
    return true;
}

bool canvas_write_jpeg(struct canvas *canvas, struct bytes *out, struct error *err) {
    const AVCodec *codec = avcodec_find_encoder(AV_CODEC_ID_MJPEG);
    AVCodecContext *encoder = avcodec_alloc_context3(codec);
    bool ok = codec && encoder;
    if (ok) {
        encoder->width = canvas->width;
        encoder->height = canvas->height;
        encoder->pix_fmt = AV_PIX_FMT_YUVJ420P;
        encoder->time_base = (AVRational){1, 1};
        encoder->thread_count = 1;
        encoder->qmin = encoder->qmax = JPEG_QUANTIZER;
    }
    ok = ok && avcodec_open2(encoder, codec, NULL) == 0 &&
         avcodec_send_frame(encoder, canvas->picture) == 0 &&
         avcodec_receive_packet(encoder, canvas->packet) == 0 &&
         bytes_append(out, canvas->packet->data, (size_t)canvas->packet->size, err);
    av_packet_unref(canvas->packet);
    avcodec_free_context(&encoder);
    return ok || error_set(err, ERR_SYSTEM, "a covered frame could not be written as JPEG");
}

AVFrame *canvas_picture(struct canvas *canvas) {
    return canvas->picture;
}
