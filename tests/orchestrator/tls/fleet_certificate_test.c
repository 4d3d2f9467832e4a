#include "orchestrator/tls/fleet_certificate.h"
#include "tests/support/unit.h"

static struct digest digest_for(unsigned char secret) {
    struct error err;
    struct fleet_certificate *made = fleet_certificate_new(&(struct mac_key){{secret}}, &err);
    cr_assert(made, "%s", err.message);
    struct digest digest = crypto_digest(span_of(made->pem));
    fleet_certificate_free(made);
    return digest;
}

/* Nodes trust these very bytes, and balancers keep a copy, so a change would split fleets. */
Test(fleet_certificate, never_changes_for_a_secret) {
    cr_assert_str_eq(digest_for(1).hex,
                     "eb1186b496a34a9f6701e1a018dd94fad1027390631a77c76b0cf3fcb4c81619");
}

Test(fleet_certificate, differs_between_fleets) {
    cr_assert_str_neq(digest_for(1).hex, digest_for(2).hex);
}
