#include "identity/net/address.h"

#include "base/memory.h"
#include "base/text.h"

#include <arpa/inet.h>

#define V4_OFFSET 12
#define V4(a, b, c, bits) \
    { {{[10] = 0xff, 0xff, a, b, c, 0}}, 96 + (bits) }

static struct address from_v4(const void *four_bytes) {
    struct address address = {{[10] = 0xff, 0xff}};
    memcpy(address.bytes + V4_OFFSET, four_bytes, 4);
    return address;
}

bool address_parse(const char *text, struct address *out) {
    struct span span = span_of(text);
    char plain[64];
    bool bracketed = span.len > 2 && text[0] == '[' && text[span.len - 1] == ']';
    if (!span_copy(bracketed ? (struct span){text + 1, span.len - 2} : span, plain, sizeof plain))
        return false;
    if (inet_pton(AF_INET6, plain, out->bytes) == 1)
        return true;
    struct in_addr v4;
    if (bracketed || plain[strspn(plain, "0123456789abcdefxABCDEFX.")] || !inet_aton(plain, &v4))
        return false;
    *out = from_v4(&v4);
    return true;
}

bool address_range_parse(const char *text, struct address_range *out) {
    struct span bits = span_trim(span_of(text));
    char first[64];
    if (!span_copy(span_cut(&bits, '/'), first, sizeof first) || !address_parse(first, &out->first))
        return false;
    int64_t width = strchr(first, ':') ? 128 : 32, prefix = width;
    if (bits.data && !text_to_number(bits, 0, width, &prefix))
        return false;
    out->bits = (int)(128 - width + prefix);
    for (int bit = out->bits; bit < 128; bit++)
        out->first.bytes[bit / 8] &= (unsigned char)~(0x80 >> bit % 8);
    return true;
}

bool address_is_v4(const struct address *address) {
    static const struct address_range all = V4(0, 0, 0, 0);
    return memcmp(address->bytes, all.first.bytes, V4_OFFSET) == 0;
}

struct address_text address_format(const struct address *address) {
    struct address_text out;
    bool v4 = address_is_v4(address);
    inet_ntop(v4 ? AF_INET : AF_INET6, address->bytes + (v4 ? V4_OFFSET : 0), out.text,
              sizeof out.text);
    return out;
}

struct address_text address_range_format(const struct address_range *range) {
    struct address_text out = address_format(&range->first);
    size_t len = strlen(out.text);
    if (range->bits < 128)
        snprintf(out.text + len, sizeof out.text - len, "/%d",
                 range->bits - (address_is_v4(&range->first) ? 96 : 0));
    return out;
}

bool address_in_range(const struct address *address, const struct address_range *range) {
    if (address_is_v4(address) != address_is_v4(&range->first))
        return false; /* ::/0 is not meant to cover IPv4 */
    for (int bit = 0; bit < range->bits; bit++)
        if ((address->bytes[bit / 8] ^ range->first.bytes[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool in_any(const struct address *address, const struct address_range *ranges, size_t n) {
    for (size_t i = 0; i < n; i++)
        if (address_in_range(address, &ranges[i]))
            return true;
    return false;
}

bool address_is_loopback(const struct address *address) {
    static const struct address_range own[] = {V4(127, 0, 0, 8), V4(0, 0, 0, 8), {{{0}}, 127}};
    return in_any(address, own, COUNT(own));
}

bool address_is_public(const struct address *address) {
    static const struct address_range special[] = {
        V4(0, 0, 0, 8),
        V4(10, 0, 0, 8),
        V4(100, 64, 0, 10),
        V4(127, 0, 0, 8),
        V4(169, 254, 0, 16),
        V4(172, 16, 0, 12),
        V4(192, 0, 0, 24),
        V4(192, 0, 2, 24),
        V4(192, 88, 99, 24),
        V4(192, 168, 0, 16),
        V4(198, 18, 0, 15),
        V4(198, 51, 100, 24),
        V4(203, 0, 113, 24),
        V4(224, 0, 0, 3),
        {{{[10] = 0xff, 0xff, 168, 63, 129, 16}}, 128}, /* Azure's host agent */
        {{{0x20, 0x01}}, 23},                           /* protocol assignments, with Teredo */
        {{{0x20, 0x01, 0x0d, 0xb8}}, 32},               /* documentation */
        {{{0x3f, 0xff}}, 20},                           /* documentation */
    };
    static const struct address_range nat64 = {{{0, 0x64, 0xff, 0x9b}}, 96},
                                      six_to_four = {{{0x20, 0x02}}, 16}, global = {{{0x20}}, 3};
    struct address plain = *address;
    if (address_in_range(address, &nat64))
        plain = from_v4(address->bytes + V4_OFFSET);
    else if (address_in_range(address, &six_to_four))
        plain = from_v4(address->bytes + 2);
    return (address_is_v4(&plain) || address_in_range(&plain, &global)) &&
           !in_any(&plain, special, COUNT(special));
}

bool address_from_socket(const struct sockaddr *socket_address, struct address *out) {
    if (socket_address->sa_family == AF_INET)
        *out = from_v4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (socket_address->sa_family == AF_INET6)
        memcpy(out->bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
    else
        return false;
    return true;
}

socklen_t address_to_socket(const struct address *address, int port, struct sockaddr_storage *out) {
    *out = (struct sockaddr_storage){0};
    if (address_is_v4(address)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
        memcpy(&v4.sin_addr, address->bytes + V4_OFFSET, 4);
        memcpy(out, &v4, sizeof v4);
        return sizeof v4;
    }
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
    memcpy(&v6.sin6_addr, address->bytes, 16);
    memcpy(out, &v6, sizeof v6);
    return sizeof v6;
}
