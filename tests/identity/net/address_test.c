#include "identity/net/address.h"
#include "tests/support/unit.h"

static void assert_public(const char *list, bool expected) {
    for (struct span rest = span_of(list); rest.data;) {
        char text[64];
        struct address address;
        span_copy(span_cut(&rest, ' '), text, sizeof text);
        cr_assert(address_parse(text, &address), "%s", text);
        cr_assert_eq(address_is_public(&address), expected, "%s", text);
    }
}

Test(address, special_ranges_are_not_public_in_any_spelling) {
    assert_public("0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.1 2130706433 0x7f.1 "
                  "0177.0.0.1 169.254.169.254 168.63.129.16 172.16.0.0 172.31.255.255 192.0.0.8 "
                  "192.168.0.1 198.19.0.1 224.0.0.1 255.255.255.255 :: [::1] ::10.0.0.1 "
                  "::ffff:10.0.0.1 ::ffff:a9fe:a9fe 64:ff9b::7f00:1 64:ff9b:1::1 2002:c0a8:1:: "
                  "2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1",
                  false);
}

Test(address, their_neighbours_are_public) {
    assert_public("9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 "
                  "223.255.255.255 ::ffff:11.0.0.1 64:ff9b::b00:1 2002:b00:1:: 2600::1",
                  true);
}

Test(address, ranges_are_canonical_and_keep_to_their_family) {
    struct address_range range;
    struct address address;
    cr_assert(address_range_parse("10.1.2.3/15", &range));
    struct address_text text = address_range_format(&range);
    cr_assert_str_eq(text.text, "10.0.0.0/15");
    cr_assert(address_parse("::ffff:10.1.255.255", &address) && address_in_range(&address, &range));
    cr_assert(address_range_parse("::/0", &range) && !address_in_range(&address, &range));
    cr_assert_not(address_range_parse("10.0.0.0/33", &range));
    cr_assert_not(address_parse("1.2.3.4 x", &address));
}
