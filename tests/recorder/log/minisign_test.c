#include "recorder/log/minisign.h"
#include "tests/support/unit.h"

Test(minisign, only_the_signed_content_and_comment_pass_and_only_for_a_trusted_key) {
    struct minisign_secret ours, theirs;
    struct minisign_public trusted[2];
    struct error err;
    minisign_from_seed((unsigned char[crypto_sign_SEEDBYTES]){1}, &ours);
    minisign_from_seed((unsigned char[crypto_sign_SEEDBYTES]){2}, &theirs);
    AUTO_FREE char *file = minisign_public_write(&ours.public);
    trusted[0] = theirs.public;
    cr_assert(minisign_public_read(span_of(file), &trusted[1], &err));
    AUTO_FREE char *signature = minisign_sign(&ours, SPAN("content"), "session:a");
    cr_assert_eq(minisign_verify(span_of(signature), SPAN("content"), trusted, 2, &err),
                 &trusted[1]);
    cr_assert_null(minisign_verify(span_of(signature), SPAN("Content"), trusted, 2, &err));
    cr_assert_null(minisign_verify(span_of(signature), SPAN("content"), trusted, 1, &err));
    assert_contains(err.message, "not trusted");
    strstr(signature, "session:a")[8] = 'b';
    cr_assert_null(minisign_verify(span_of(signature), SPAN("content"), trusted, 2, &err));
}
