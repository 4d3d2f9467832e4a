/* What is read from a store's XML has the stated shape: named elements, two levels, and text. */
#include "orchestrator/s3/s3_xml.h"
#include "tests/fuzz/fuzz.h"

static void check_element(json_t *element, bool is_root) {
    const char *name;
    json_t *value;
    assert(json_is_string(json_object_get(element, S3_XML_NAME)));
    assert(json_is_array(json_object_get(element, S3_XML_ITEMS)) == is_root);
    json_object_foreach (element, name, value)
        assert(text_equals(name, S3_XML_ITEMS) ||
               strlen(json_string_value(value)) == json_string_length(value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_auto_t *root = s3_xml_read(fuzz_input(data, size));
    if (!root)
        return 0;
    check_element(root, true);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(root, S3_XML_ITEMS), i, item)
        check_element(item, false);
    return 0;
}
