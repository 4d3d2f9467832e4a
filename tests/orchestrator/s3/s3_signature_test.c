#include "base/crypto.h"
#include "orchestrator/s3/s3_signature.h"
#include "tests/support/unit.h"

/* The account and the time of the examples in Amazon's manual of S3. */
static const struct s3_place place = {
    .region = "us-east-1", .key_id = "id", .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};

static json_t *sign_get(const char *url, const char *range) {
    json_auto_t *headers =
        json_pack("{ss ss}", "x-amz-content-sha256", crypto_digest(SPAN("")).hex, "range", range);
    return s3_signature_headers(&place, "GET", url, headers, 1369353600);
}

Test(s3_signature, a_listing_is_signed_as_in_amazons_example) {
    json_auto_t *lines =
        sign_get("https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J", "");
    cr_assert(json_lists(
        lines, "authorization: AWS4-HMAC-SHA256 Credential=id/20130524/us-east-1/s3/aws4_request, "
               "SignedHeaders=host;x-amz-content-sha256;x-amz-date, "
               "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

Test(s3_signature, further_headers_are_sorted_in_and_the_usual_port_is_left_out) {
    json_auto_t *lines =
        sign_get("https://examplebucket.s3.amazonaws.com:443/test.txt", "bytes=0-9");
    cr_assert(json_lists(lines, "host: examplebucket.s3.amazonaws.com"));
    cr_assert(strstr(json_string_value(json_array_get(lines, 0)),
                     "=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
}
