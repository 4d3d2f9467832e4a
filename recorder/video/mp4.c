#include "recorder/video/mp4.h"

#include "base/bytes.h"
#include "base/memory.h"

#include <sys/stat.h>

#define HEADER 8
#define INDEX_BOX_LIMIT MIB

/* Reads past the end give 0, which every caller treats as a broken box. */
static uint64_t number_at(struct span box, size_t offset, size_t width) {
    uint64_t value = 0;
    for (size_t i = 0; offset + width <= box.len && i < width; i++)
        value = value << 8 | (unsigned char)box.data[offset + i];
    return value;
}

/* The content of the first box at `path` ("trak/mdia"); absent if there is none. */
static struct span find_box(struct span within, const char *path) {
    for (struct span rest = span_of(path); rest.data;) {
        struct span type = span_cut(&rest, '/');
        size_t size;
        while ((size = number_at(within, 0, 4)) >= HEADER && size <= within.len &&
               memcmp(within.data + 4, type.data, 4) != 0)
            within = span_from(within, size);
        if (size < HEADER || size > within.len)
            return (struct span){0};
        within = (struct span){within.data + HEADER, size - HEADER};
    }
    return within;
}

struct box {
    off_t offset;
    size_t size;
};

struct layout {
    struct box moov, last_moof;
    off_t whole_size; /* up to the end of the last box that a player can use */
};

static struct layout read_layout(int fd, off_t file_size) {
    struct layout layout = {0};
    struct box moof = {0};
    char header[HEADER];
    for (off_t at = 0; pread(fd, header, HEADER, at) == HEADER;) {
        struct box box = {at, number_at((struct span){header, HEADER}, 0, 4)};
        struct span type = {header + 4, 4};
        at += (off_t)box.size;
        if (box.size < HEADER || at > file_size)
            break;
        if (span_equals(type, "moof")) {
            moof = box;
            continue;
        }
        if (span_equals(type, "moov"))
            layout.moov = box;
        if (span_equals(type, "mdat"))
            layout.last_moof = moof;
        layout.whole_size = at;
    }
    return layout;
}

static struct span read_box(int fd, struct box box, char **memory) {
    if (box.size < HEADER || box.size > INDEX_BOX_LIMIT)
        return (struct span){0};
    *memory = memory_new(box.size);
    bool whole = pread(fd, *memory, box.size, box.offset) == (ssize_t)box.size;
    return whole ? (struct span){*memory + HEADER, box.size - HEADER} : (struct span){0};
}

struct fragment {
    uint64_t end;           /* in the track's ticks */
    uint64_t last_duration; /* of the last sample */
    const char *last_field; /* where that is written, if it is that sample's alone */
};

static struct fragment read_fragment(struct span moof) {
    struct span tfhd = find_box(moof, "traf/tfhd"), tfdt = find_box(moof, "traf/tfdt"),
                trun = find_box(moof, "traf/trun");
    uint64_t header_flags = number_at(tfhd, 1, 3), flags = number_at(trun, 1, 3);
    uint64_t samples = number_at(trun, 4, 4);
    struct fragment out = {.end = number_at(tfdt, 4, number_at(tfdt, 0, 1) ? 8 : 4)};
    if (flags & 0x100) { /* each sample has its duration, first among its fields */
        size_t at = 8 + (flags & 1 ? 4 : 0) + (flags & 4 ? 4 : 0);
        size_t stride = 4 * (size_t)__builtin_popcount((unsigned)flags & 0xf00);
        for (; samples && at + 4 <= trun.len; samples--, at += stride) {
            out.end += out.last_duration = number_at(trun, at, 4);
            out.last_field = trun.data + at;
        }
    } else if (header_flags & 8) { /* one duration for all */
        size_t at = 8 + (header_flags & 1 ? 8 : 0) + (header_flags & 2 ? 4 : 0);
        out.last_duration = number_at(tfhd, at, 4);
        out.end += samples * out.last_duration;
        out.last_field = samples == 1 && out.last_duration ? tfhd.data + at : NULL;
    }
    return out;
}

bool mp4_repair(int fd, int64_t end_ms, int64_t *length_ms, struct error *err) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_set(err, ERR_SYSTEM, "cannot read the video: %m");
    struct layout layout = read_layout(fd, status.st_size);
    if (layout.whole_size < status.st_size && ftruncate(fd, layout.whole_size) < 0)
        return error_set(err, ERR_SYSTEM, "cannot repair the video: %m");
    AUTO_FREE char *moov = NULL, *moof = NULL;
    struct span mdhd = find_box(read_box(fd, layout.moov, &moov), "trak/mdia/mdhd");
    uint64_t ticks_per_second = number_at(mdhd, number_at(mdhd, 0, 1) ? 20 : 12, 4);
    struct fragment last = read_fragment(read_box(fd, layout.last_moof, &moof));
    *length_ms = ticks_per_second ? (int64_t)(last.end * 1000 / ticks_per_second) : 0;
    if (!*length_ms || *length_ms >= end_ms || !last.last_field)
        return true;
    uint64_t duration =
        last.last_duration + (uint64_t)(end_ms - *length_ms) * ticks_per_second / 1000;
    if (duration > INT32_MAX)
        return true;
    unsigned char field[] = {(unsigned char)(duration >> 24), (unsigned char)(duration >> 16),
                             (unsigned char)(duration >> 8), (unsigned char)duration};
    if (pwrite(fd, field, sizeof field, layout.last_moof.offset + (last.last_field - moof)) < 0)
        return error_set(err, ERR_SYSTEM, "cannot repair the video: %m");
    *length_ms = end_ms;
    return true;
}
