/* IP addresses and ranges. IPv4 is held as ::ffff:a.b.c.d, so each address has one form. No I/O. */
#pragma once
#include <netinet/in.h>
#include <stdbool.h>

struct address {
    unsigned char bytes[16];
};

struct address_range {
    struct address first;
    int bits; /* of all 128 */
};

struct address_text {
    char text[INET6_ADDRSTRLEN + 8];
};

/* Takes IPv6 with or without brackets, and IPv4 in every spelling that a resolver would take for an
 * address (127.1, 0x7f000001, 2130706433). */
bool address_parse(const char *text, struct address *out);
bool address_range_parse(const char *text, struct address_range *out); /* ADDRESS[/BITS] */
struct address_text address_format(const struct address *address);     /* without brackets */
struct address_text address_range_format(const struct address_range *range);

bool address_is_v4(const struct address *address);
bool address_in_range(const struct address *address, const struct address_range *range);
bool address_is_loopback(const struct address *address); /* or unspecified, which dials the same */
/* False for every special-purpose range, and for IPv6 forms that carry such an IPv4 address. */
bool address_is_public(const struct address *address);

bool address_from_socket(const struct sockaddr *socket_address, struct address *out);
socklen_t address_to_socket(const struct address *address, int port, struct sockaddr_storage *out);
