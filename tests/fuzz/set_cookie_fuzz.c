/* The scope of a Set-Cookie header overlaps itself, and whatever has its name alone. No attribute
 * changes its name or value. */
#include "identity/cookies/cookie_scope.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span header = fuzz_input(data, size), rest = header;
    json_auto_t *scope = cookie_scope_of_header(header, "www.app.test");
    json_auto_t *bare = cookie_scope_of_header(span_cut(&rest, ';'), NULL);
    assert(scope && json_equal(json_at(scope, "value"), json_at(bare, "value")));
    assert(cookie_scopes_overlap(scope, scope) && cookie_scopes_overlap(scope, bare));
    assert(strlen(cookie_site(scope)) <= json_string_length(json_at(scope, "domain")));
    return 0;
}
