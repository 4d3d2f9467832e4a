#include "recorder/video/picture.h"

#include "base/memory.h"

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#define BUFFER_SIZE (64 * KIB)
#define QUALITY 3 /* from 2, the best, to 31 */

struct decoding {
    int fd;
    AVIOContext *input;
    AVFormatContext *format;
    AVCodecContext *decoder, *encoder;
    AVPacket *packet;
    AVFrame *next, *shown;
};

static int read_input(void *user, uint8_t *buffer, int size) {
    ssize_t got = read(*(int *)user, buffer, (size_t)size);
    return got > 0 ? (int)got : AVERROR_EOF;
}

static int64_t seek_input(void *user, int64_t offset, int whence) {
    return whence & AVSEEK_SIZE ? -1 : lseek(*(int *)user, offset, whence & ~AVSEEK_FORCE);
}

static bool open_video(struct decoding *decoding) {
    lseek(decoding->fd, 0, SEEK_SET);
    decoding->input = avio_alloc_context(av_malloc(BUFFER_SIZE), BUFFER_SIZE, 0, &decoding->fd,
                                         read_input, NULL, seek_input);
    decoding->format = avformat_alloc_context();
    decoding->format->pb = decoding->input;
    if (avformat_open_input(&decoding->format, NULL, av_find_input_format("mp4"), NULL) < 0 ||
        !decoding->format->nb_streams)
        return false;
    decoding->decoder = avcodec_alloc_context3(avcodec_find_decoder(AV_CODEC_ID_H264));
    return avcodec_parameters_to_context(decoding->decoder,
                                         decoding->format->streams[0]->codecpar) >= 0 &&
           avcodec_open2(decoding->decoder, NULL, NULL) >= 0;
}

static bool decode_until(struct decoding *decoding, int64_t ms) {
    int64_t wanted =
        av_rescale_q(ms, (AVRational){1, 1000}, decoding->format->streams[0]->time_base);
    av_seek_frame(decoding->format, 0, wanted, AVSEEK_FLAG_BACKWARD);
    for (bool has_more = true; has_more;) {
        has_more = av_read_frame(decoding->format, decoding->packet) >= 0;
        avcodec_send_packet(decoding->decoder, has_more ? decoding->packet : NULL);
        av_packet_unref(decoding->packet);
        while (avcodec_receive_frame(decoding->decoder, decoding->next) >= 0) {
            if (decoding->next->pts > wanted && decoding->shown->width)
                return true;
            av_frame_unref(decoding->shown);
            av_frame_move_ref(decoding->shown, decoding->next);
        }
    }
    return decoding->shown->width;
}

static bool encode(struct decoding *decoding) {
    AVFrame *shown = decoding->shown;
    AVCodecContext *encoder = decoding->encoder =
        avcodec_alloc_context3(avcodec_find_encoder(AV_CODEC_ID_MJPEG));
    encoder->width = shown->width;
    encoder->height = shown->height;
    encoder->pix_fmt = AV_PIX_FMT_YUVJ420P;
    encoder->time_base = (AVRational){1, 1};
    encoder->flags |= AV_CODEC_FLAG_QSCALE;
    shown->quality = FF_QP2LAMBDA * QUALITY;
    return (shown->format == AV_PIX_FMT_YUVJ420P || shown->format == AV_PIX_FMT_YUV420P) &&
           avcodec_open2(encoder, NULL, NULL) >= 0 && avcodec_send_frame(encoder, shown) >= 0 &&
           avcodec_receive_packet(encoder, decoding->packet) >= 0;
}

bool picture_at(int fd, int64_t ms, struct bytes *jpeg, struct error *err) {
    struct decoding decoding = {fd, .packet = av_packet_alloc(), av_frame_alloc(),
                                av_frame_alloc()};
    bool ok = open_video(&decoding) && decode_until(&decoding, ms) && encode(&decoding)
                  ? bytes_append(jpeg, decoding.packet->data, (size_t)decoding.packet->size, err)
                  : error_set(err, ERR_INVALID, "the video is damaged");
    av_frame_free(&decoding.next);
    av_frame_free(&decoding.shown);
    av_packet_free(&decoding.packet);
    avcodec_free_context(&decoding.decoder);
    avcodec_free_context(&decoding.encoder);
    avformat_close_input(&decoding.format);
    av_freep(&decoding.input->buffer);
    avio_context_free(&decoding.input);
    return ok;
}
