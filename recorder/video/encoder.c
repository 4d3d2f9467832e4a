#include "recorder/video/encoder.h"

#include "base/memory.h"
#include "base/os/file.h"

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#define IO_BUFFER_SIZE 65536
#define FRAMES_PER_KEYFRAME 100
/* A fixed quantiser and whole-pixel motion need no second copy of each picture, and make a repeat
 * cheap. The wide search finds scrolled text. */
#define X264_OPTIONS                           \
    "preset=ultrafast tune=zerolatency qp=30 " \
    "x264-params=me=umh:merange=64:mvrange=256:partitions=i4x4:deblock=0,0"

struct encoder {
    int fd, width, height;
    AVCodecContext *codec; /* NULL while at rest */
    AVFormatContext *muxer;
    AVPacket *held;  /* empty before the first picture */
    AVPacket *spare; /* a repeat of the held picture, made before the rest */
    int64_t held_ms, last_duration_ms, fragment_start_ms;
};

static bool check(int status, const char *doing, struct error *err) {
    return status >= 0 || error_set(err, ERR_SYSTEM, "cannot %s: %s", doing, av_err2str(status));
}

#if LIBAVFORMAT_VERSION_MAJOR < 61
static int write_out(void *user, uint8_t *data, int len) {
#else
static int write_out(void *user, const uint8_t *data, int len) {
#endif
    struct error err;
    struct span span = {(const char *)data, (size_t)len};
    return file_write_all(((struct encoder *)user)->fd, span, &err) ? len : AVERROR(errno);
}

/* The same settings give the same parameter sets, so the file's header holds for each opening. */
static bool open_codec(struct encoder *encoder, struct error *err) {
    const AVCodec *x264 = avcodec_find_encoder_by_name("libx264");
    AVCodecContext *codec = encoder->codec = x264 ? avcodec_alloc_context3(x264) : NULL;
    if (!codec)
        return error_set(err, ERR_UNAVAILABLE,
                         "this FFmpeg has no H.264 encoder (libx264); install Debian's libavcodec");
    codec->width = encoder->width;
    codec->height = encoder->height;
    codec->pix_fmt = AV_PIX_FMT_YUVJ420P;
    codec->color_range = AVCOL_RANGE_JPEG;
    codec->colorspace = AVCOL_SPC_BT470BG;
    codec->color_primaries = AVCOL_PRI_BT709;
    codec->color_trc = AVCOL_TRC_IEC61966_2_1;
    codec->time_base = (AVRational){1, 1000};
    codec->framerate = (AVRational){10, 1}; /* nominal; without it the stream claims level 6 */
    codec->gop_size = FRAMES_PER_KEYFRAME;
    codec->thread_count = 1;
    codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    AVDictionary *options = NULL;
    av_dict_parse_string(&options, X264_OPTIONS, "=", " ", 0);
    int status = avcodec_open2(codec, x264, &options);
    av_dict_free(&options);
    return check(status, "open the H.264 encoder", err);
}

static bool open_muxer(struct encoder *encoder, struct error *err) {
    if (!check(avformat_alloc_output_context2(&encoder->muxer, NULL, "mp4", NULL), "write MP4",
               err))
        return false;
    AVStream *stream = avformat_new_stream(encoder->muxer, NULL);
    encoder->muxer->pb = avio_alloc_context(av_malloc(IO_BUFFER_SIZE), IO_BUFFER_SIZE, 1, encoder,
                                            NULL, write_out, NULL);
    if (!stream || !encoder->muxer->pb)
        return error_set(err, ERR_SYSTEM, "out of memory");
    stream->time_base = encoder->codec->time_base;
    avcodec_parameters_from_context(stream->codecpar, encoder->codec);
    AVDictionary *options = NULL;
    av_dict_parse_string(
        &options, "movflags=frag_custom+empty_moov+default_base_moof:video_track_timescale=1000",
        "=", ":", 0);
    int status = avformat_write_header(encoder->muxer, &options);
    av_dict_free(&options);
    return check(status, "start the video", err);
}

struct encoder *encoder_new(int fd, int width, int height, struct error *err) {
    struct encoder *encoder = memory_new(sizeof *encoder);
    *encoder = (struct encoder){.fd = fd,
                                .width = width,
                                .height = height,
                                .held = av_packet_alloc(),
                                .spare = av_packet_alloc()};
    if (open_codec(encoder, err) && open_muxer(encoder, err))
        return encoder;
    encoder_free(encoder);
    return NULL;
}

void encoder_free(struct encoder *encoder) {
    if (!encoder)
        return;
    if (encoder->muxer && encoder->muxer->pb) {
        av_freep(&encoder->muxer->pb->buffer);
        avio_context_free(&encoder->muxer->pb);
    }
    avformat_free_context(encoder->muxer);
    avcodec_free_context(&encoder->codec);
    av_packet_free(&encoder->held);
    av_packet_free(&encoder->spare);
    free(encoder);
}

/* Writes the held picture as lasting until `ms`, or just after, and moves `held_ms` there. */
static bool release_held(struct encoder *encoder, int64_t ms, bool flush, struct error *err) {
    int64_t duration = FFMAX(1, ms - encoder->held_ms);
    /* Equal lengths would share one field, and a repair could not stretch the last picture alone.
     */
    duration += duration == encoder->last_duration_ms;
    encoder->held->pts = encoder->held->dts = encoder->held_ms;
    encoder->held->duration = encoder->last_duration_ms = duration;
    encoder->held_ms += duration;
    int status = av_write_frame(encoder->muxer, encoder->held);
    av_packet_unref(encoder->held);
    if (status >= 0 &&
        (flush || encoder->held_ms - encoder->fragment_start_ms >= ENCODER_FRAGMENT_MS)) {
        encoder->fragment_start_ms = encoder->held_ms;
        status = av_write_frame(encoder->muxer, NULL);
        avio_flush(encoder->muxer->pb);
    }
    return check(status < 0 ? status : encoder->muxer->pb->error, "write the video", err);
}

/* With zerolatency each picture gives its packet at once. */
static bool encode(struct encoder *encoder, AVFrame *picture, AVPacket *out, struct error *err) {
    picture->pts = encoder->held_ms + (out == encoder->spare);
    picture->pict_type = AV_PICTURE_TYPE_NONE; /* a decoded JPEG would force a keyframe */
    return check(avcodec_send_frame(encoder->codec, picture), "encode", err) &&
           check(avcodec_receive_packet(encoder->codec, out), "encode", err);
}

bool encoder_add(struct encoder *encoder, AVFrame *picture, int64_t ms, bool flush,
                 struct error *err) {
    av_packet_unref(encoder->spare);
    if (encoder->held->size && !release_held(encoder, ms, flush, err))
        return false;
    if (!encoder->codec && !open_codec(encoder, err))
        return false;
    return encode(encoder, picture, encoder->held, err);
}

bool encoder_repeat(struct encoder *encoder, AVFrame *picture, int64_t ms, bool flush,
                    struct error *err) {
    if (encoder->codec)
        return encoder_add(encoder, picture, ms, flush, err);
    if (!encoder->spare->size)
        return true;
    bool ok = release_held(encoder, ms, flush, err);
    av_packet_move_ref(encoder->held, encoder->spare);
    return ok;
}

bool encoder_rest(struct encoder *encoder, AVFrame *picture, struct error *err) {
    bool ok = !encoder->codec || encode(encoder, picture, encoder->spare, err);
    avcodec_free_context(&encoder->codec);
    return ok;
}

bool encoder_finish(struct encoder *encoder, int64_t end_ms, struct error *err) {
    if (encoder->held->size && !release_held(encoder, end_ms, true, err))
        return false;
    return check(av_write_trailer(encoder->muxer), "finish the video", err);
}
