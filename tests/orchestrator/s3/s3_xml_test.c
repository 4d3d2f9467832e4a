#include "orchestrator/s3/s3_xml.h"
#include "tests/support/unit.h"

static bool reads(struct span text) {
    json_auto_t *root = s3_xml_read(text);
    return root;
}

static bool reads_repeated(const char *before, const char *after, size_t count) {
    AUTO_BYTES struct bytes text = {.limit = 2 * S3_XML_LIMIT};
    struct error err;
    bool made = bytes_add(&text, SPAN("<r>"), &err);
    for (size_t i = 0; i < 2 * count; i++)
        made &= bytes_add(&text, span_of(i < count ? before : after), &err);
    cr_assert(made && bytes_add(&text, SPAN("</r>"), &err));
    return reads(bytes_span(&text));
}

Test(s3_xml, a_listing_keeps_its_order_and_drops_what_lies_deeper) {
    json_auto_t *root = s3_xml_read(
        SPAN("  \n<?xml version=\"1.0\"?>\n<List xmlns=\"" S3_XML_NAMESPACE "\">\n <Prefix/>"
             "<Version><Key> a&amp;<![CDATA[<]]></Key><Owner><Key>x</Key></Owner></Version>\n"
             "<Marker><ETag>&#34;e&quot;</ETag></Marker><IsTruncated>true</IsTruncated></List>"));
    json_auto_t *wanted = json_loads(
        "{\"#name\":\"List\",\"Prefix\":\"\",\"IsTruncated\":\"true\",\"#items\":["
        "{\"#name\":\"Version\",\"Key\":\" a&<\"},{\"#name\":\"Marker\",\"ETag\":\"\\\"e\\\"\"}]}",
        0, NULL);
    cr_expect(json_equal(root, wanted));
    cr_expect(s3_xml_is(root, "List") && !s3_xml_is(root, "Error") && !s3_xml_is(NULL, "List"));
}

Test(s3_xml, broken_text_and_doctypes_are_refused) {
    const char *const texts[] = {"",
                                 "Bad Gateway",
                                 "<List><Key>a</Key>",
                                 "<a></b>",
                                 "<a/><a/>",
                                 "<a>\xff</a>",
                                 "<!DOCTYPE a [<!ENTITY e \"x\">]><a>&e;</a>"};
    for (size_t i = 0; i < COUNT(texts); i++)
        cr_expect_not(reads(span_of(texts[i])), "%s", texts[i]);
}

Test(s3_xml, limits_hold_at_their_edge) {
    cr_expect(reads_repeated("<a>", "</a>", S3_XML_DEPTH - 1));
    cr_expect_not(reads_repeated("<a>", "</a>", S3_XML_DEPTH));
    cr_expect(reads_repeated("<a/>", "", S3_XML_ELEMENTS - 1));
    cr_expect_not(reads_repeated("<a/>", "", S3_XML_ELEMENTS));
    cr_expect(reads_repeated("x", "", S3_XML_LIMIT - strlen("<r></r>")));
    cr_expect_not(reads_repeated("x", "", S3_XML_LIMIT - strlen("<r></r>") + 1));
}
