#include "orchestrator/tls/certificate_pair.h"
#include "orchestrator/tls/fleet_certificate.h"
#include "tests/support/unit.h"

#include <openssl/ssl.h>

#define LAST_SECOND 253402300799 /* of the year 9999 */

static struct fleet_certificate *sample;

static void make_sample(void) {
    sample = fleet_certificate_new(&(struct mac_key){{1}}, &(struct error){0});
    cr_assert(sample);
}

static void free_sample(void) {
    fleet_certificate_free(sample);
}

TestSuite(certificate_pair, .init = make_sample, .fini = free_sample);

static bool read_one_file(struct span content, time_t now, struct error *err) {
    struct pem_file file = {"both.pem", content};
    struct certificate_pair pair;
    if (!certificate_pair_read(file, file, now, &pair, err))
        return false;
    SSL_CTX_free(pair.context);
    cr_assert_str_eq(pair.host, FLEET_CERTIFICATE_NAME);
    return true;
}

Test(certificate_pair, is_refused_from_the_second_after_its_end) {
    AUTO_FREE char *both = memory_format("%s%s", sample->key_pem, sample->pem);
    struct error err;
    cr_assert(read_one_file(span_of(both), LAST_SECOND, &err), "%s", err.message);
    cr_assert_not(read_one_file(span_of(both), LAST_SECOND + 1, &err));
    assert_contains(err.message, "both.pem expired at 9999-12-31 23:59 UTC; renew it");
}

Test(certificate_pair, may_have_a_byte_order_mark_crlf_and_indents) {
    AUTO_FREE char *both = memory_format("%s%s", sample->pem, sample->key_pem);
    AUTO_BYTES struct bytes saved = {.limit = 64 * KIB};
    struct error err;
    cr_assert(bytes_add(&saved, SPAN("\xef\xbb\xbf"), &err));
    for (struct span rest = span_of(both); rest.len;) {
        struct span line = span_cut(&rest, '\n');
        cr_assert(bytes_format(&saved, &err, "  %.*s \r\n\r\n", (int)line.len, line.data));
    }
    cr_assert(read_one_file(bytes_span(&saved), 0, &err), "%s", err.message);
}

Test(certificate_pair, is_refused_wherever_the_file_is_cut) {
    AUTO_FREE char *both = memory_format("%s%s", sample->pem, sample->key_pem);
    struct error err;
    for (size_t len = 0; len < strlen(both) - 1; len += 7)
        cr_assert_not(read_one_file((struct span){both, len}, 0, &err), "at %zu", len);
}
