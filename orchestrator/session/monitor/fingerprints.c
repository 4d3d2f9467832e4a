#include "orchestrator/session/monitor/fingerprints.h"

#include "base/crypto.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/monitor/shingles.h"
#include "recorder/masking/layers.h"

#include <ctype.h>
#include <sys/param.h>

#define BUCKET_BITS 15
#define BUCKET_SIZE 8
#define TAG_BITS 40
#define SHORTEST_HEX ((size_t)2 * SHINGLE_SHORTEST_IDENTIFIER)

/* Sites have the numbers from FIRST_SITE on. */
enum { NOBODY, ANYBODY, CARRIED, FIRST_SITE };

struct print {
    uint64_t tag : TAG_BITS;
    uint64_t site : 12; /* NOBODY in an empty place, and ANYBODY for public text */
    /* A second site that showed the text by itself, and so may be sent it. CARRIED once the text
     * has been typed or sent, after which another site that shows it may only be repeating it. */
    uint64_t also : 12;
};

struct fingerprints {
    struct print *table; /* NULL until there is text */
    uint64_t key;
    json_t *numbers; /* by site */
    json_t *names;   /* from FIRST_SITE on */
    uint32_t counts[FIRST_SITE + FINGERPRINTS_MAX_SITES];
};

/* One text on its way through the shingles. */
struct pass {
    struct fingerprints *prints;
    unsigned site;
    struct span text, stretch; /* of a search: its layer, and what it has just found there */
    unsigned from;
    struct text_flow *flow;
};

struct fingerprints *fingerprints_new(void) {
    struct fingerprints *prints = memory_new(sizeof *prints);
    randombytes_buf(&prints->key, sizeof prints->key);
    prints->numbers = json_object();
    prints->names = json_array();
    return prints;
}

void fingerprints_free(struct fingerprints *prints) {
    json_decref(prints->numbers);
    json_decref(prints->names);
    free(prints->table);
    free(prints);
}

static unsigned number_of(const struct fingerprints *prints, const char *site) {
    return (unsigned)json_integer_value(json_object_get(prints->numbers, site));
}

static uint64_t tag_of(uint64_t hash) {
    return hash & (((uint64_t)1 << TAG_BITS) - 1);
}

static struct print *bucket_of(const struct fingerprints *prints, uint64_t hash) {
    return prints->table + (hash >> (64 - BUCKET_BITS)) * BUCKET_SIZE;
}

static struct print *find(const struct fingerprints *prints, uint64_t hash) {
    struct print *bucket = prints->table ? bucket_of(prints, hash) : NULL;
    for (size_t i = 0; bucket && i < BUCKET_SIZE && bucket[i].site; i++)
        if (bucket[i].tag == tag_of(hash))
            return &bucket[i];
    return NULL;
}

static void set_site(struct fingerprints *prints, struct print *print, unsigned site) {
    prints->counts[print->site] -= print->site != NOBODY;
    prints->counts[site]++;
    print->site = site;
}

/* A bucket has its newest print last. */
static void insert(struct fingerprints *prints, uint64_t hash, unsigned site) {
    if (!prints->table)
        prints->table = memory_new(sizeof(struct print) * BUCKET_SIZE << BUCKET_BITS);
    struct print *bucket = bucket_of(prints, hash);
    size_t at = 0, victim = 0;
    for (; at < BUCKET_SIZE && bucket[at].site; at++)
        if (prints->counts[bucket[at].site] > prints->counts[bucket[victim].site])
            victim = at;
    if (at == BUCKET_SIZE) {
        unsigned loser = bucket[victim].site;
        if (prints->counts[site] > prints->counts[loser])
            return;
        prints->counts[loser]--;
        memmove(bucket + victim, bucket + victim + 1, (--at - victim) * sizeof *bucket);
    }
    bucket[at] = (struct print){tag_of(hash), NOBODY, NOBODY};
    set_site(prints, &bucket[at], site);
}

/* Text that three sites show by themselves is a common phrase. */
static void keep_shown(void *user, uint64_t hash, struct span piece) {
    const struct pass *pass = user;
    struct print *print = find(pass->prints, hash);
    (void)piece;
    if (!print)
        insert(pass->prints, hash, pass->site);
    else if (print->site == pass->site || print->also == pass->site || print->also == CARRIED)
        return;
    else if (print->also == NOBODY)
        print->also = pass->site;
    else
        set_site(pass->prints, print, ANYBODY);
}

void fingerprints_add_shown(struct fingerprints *prints, const char *site, struct span text) {
    size_t known = json_array_size(prints->names);
    if (!number_of(prints, site) && known < FINGERPRINTS_MAX_SITES &&
        json_array_append_new(prints->names, json_string(site)) == 0)
        json_object_set_new(prints->numbers, site, json_integer((json_int_t)known + FIRST_SITE));
    struct pass pass = {prints, .site = number_of(prints, site)};
    if (pass.site)
        shingles_each(text, SHINGLES_TO_KEEP, prints->key, keep_shown, &pass);
}

static void keep_public(void *user, uint64_t hash, struct span piece) {
    const struct pass *pass = user;
    struct print *print = find(pass->prints, hash);
    (void)piece;
    if (!print)
        insert(pass->prints, hash, ANYBODY);
    else if (print->site == pass->site && print->also != CARRIED)
        set_site(pass->prints, print, ANYBODY);
}

void fingerprints_add_public(struct fingerprints *prints, const char *owner, struct span text) {
    AUTO_BYTES struct bytes plain = {.limit = text.len + 1};
    struct pass pass = {prints, .site = owner ? number_of(prints, owner) : NOBODY};
    shingles_each(layers_unescape(text, &plain) ? bytes_span(&plain) : text, SHINGLES_OF_WORDS,
                  prints->key, keep_public, &pass);
}

static void mark_carried(void *prints, uint64_t hash, struct span piece) {
    struct print *print = find(prints, hash);
    (void)piece;
    if (print && print->also == NOBODY)
        print->also = CARRIED;
}

void fingerprints_note_typed(struct fingerprints *prints, struct span text) {
    shingles_each(text, SHINGLES_TO_FIND, prints->key, mark_carried, prints);
    fingerprints_add_public(prints, NULL, text);
}

bool fingerprints_has_other_site(const struct fingerprints *prints, const char *site) {
    return json_array_size(prints->names) > (number_of(prints, site) ? 1 : 0);
}

/* The stretch is taken to the end of its word. */
static void keep_if_longest(const struct pass *pass) {
    struct span stretch = pass->stretch;
    const char *end = pass->text.data + pass->text.len;
    while (stretch.len && stretch.data + stretch.len < end &&
           isalnum((unsigned char)stretch.data[stretch.len]))
        stretch.len++;
    stretch.len = MIN(stretch.len, sizeof pass->flow->text - 1);
    if (stretch.len <= strlen(pass->flow->text))
        return;
    span_copy(stretch, pass->flow->text, sizeof pass->flow->text);
    TEXT_SET(pass->flow->from.name,
             json_string_value(json_array_get(pass->prints->names, pass->from - FIRST_SITE)));
}

static void look_up(void *user, uint64_t hash, struct span piece) {
    struct pass *pass = user;
    struct print *print = find(pass->prints, hash);
    if (!print || print->site == ANYBODY || print->site == pass->site ||
        (pass->site && print->also == pass->site))
        return;
    if (print->also == NOBODY)
        print->also = CARRIED;
    struct span *stretch = &pass->stretch;
    if (stretch->len && pass->from == print->site && piece.data <= stretch->data + stretch->len) {
        stretch->data = MIN(stretch->data, piece.data);
        stretch->len = (size_t)(piece.data + piece.len - stretch->data);
        return;
    }
    keep_if_longest(pass);
    pass->from = print->site;
    *stretch = piece;
}

static void search_plain(const struct pass *search, struct span text) {
    struct pass pass = {search->prints, search->site, text, .flow = search->flow};
    shingles_each(text, SHINGLES_TO_FIND, pass.prints->key, look_up, &pass);
    keep_if_longest(&pass);
}

/* Other text may stand right before the digits, so both alignments are tried. */
static void search_hex(const struct pass *search, struct span text) {
    for (size_t start = 0, end; start < text.len; start = end + 1) {
        for (end = start; end < text.len && isxdigit((unsigned char)text.data[end]);)
            end++;
        for (size_t from = start; from < start + 2 && from + SHORTEST_HEX <= end; from++) {
            size_t len = (end - from) / 2;
            AUTO_FREE char *decoded = memory_new(len);
            sodium_hex2bin((unsigned char *)decoded, len, text.data + from, 2 * len, NULL, NULL,
                           NULL);
            search_plain(search, (struct span){decoded, len});
        }
    }
}

static void search_layer(const void *search, const struct layer *layer, struct marked_ranges *out) {
    (void)out;
    search_plain(search, layer->text);
    search_hex(search, layer->text);
}

void fingerprints_find(struct fingerprints *prints, const char *to, struct span text,
                       struct text_flow *flow) {
    AUTO_RANGES struct marked_ranges unused = {0};
    struct pass search = {prints, number_of(prints, to), .flow = flow};
    layers_search(text, 0, search_layer, &search, &unused);
}
