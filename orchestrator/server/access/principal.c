#include "orchestrator/server/access/principal.h"

#include "base/memory.h"

const char *const role_names[] = {"agent", "operator", "auditor", "admin", NULL};

struct principal *principal_new(const char *name, const char *role_name, const json_t *identities,
                                const char *hash, const char *issuer) {
    struct principal *principal = memory_new(sizeof *principal);
    principal->references = 1;
    principal->role_name = "unknown"; /* a role of a newer Vitrine allows nothing here */
    principal->identities = json_is_array(identities) ? json_deep_copy(identities) : json_array();
    TEXT_SET(principal->name, name);
    TEXT_SET(principal->issuer, issuer);
    TEXT_SET(principal->hash.hex, hash);
    for (size_t i = 0; role_names[i]; i++) {
        if (text_equals(role_name, role_names[i])) {
            principal->role = 1 << i;
            principal->role_name = role_names[i];
        }
    }
    return principal;
}

struct principal *principal_ref(struct principal *principal) {
    if (principal)
        principal->references++;
    return principal;
}

void principal_unref(struct principal *principal) {
    if (!principal || --principal->references)
        return;
    json_decref(principal->identities);
    free(principal);
}

bool principal_opens(const struct principal *principal, const char *identity) {
    if (!(principal->role & EVERYONE))
        return false;
    if (json_array_size(principal->identities))
        return json_lists(principal->identities, identity);
    return principal->role != ROLE_AGENT || text_equals(identity, "default");
}

bool principal_check(const struct principal *principal, unsigned roles, const char *identity,
                     struct error *err) {
    if (principal->role & LINKS & ~roles)
        return error_set(err, ERR_DENIED, "this link does not allow that");
    if (!(roles & principal->role))
        return error_set(err, ERR_DENIED, "a key with the role %s may not do this; use another key",
                         principal->role_name);
    if (identity && !principal_opens(principal, identity))
        return error_set(err, ERR_DENIED, "this key is not for that identity; use another key");
    return true;
}

const char *principal_own_identity(const struct principal *principal) {
    if (json_array_size(principal->identities) != 1)
        return "default";
    return json_string_value(json_array_get(principal->identities, 0));
}

bool principal_may_see(const struct principal *principal, const char *owner, const char *identity) {
    if (principal->role == ROLE_AGENT)
        return text_equals(owner, principal->name);
    return principal_opens(principal, identity);
}

bool principal_may_connect(const struct principal *principal, const char *owner) {
    return principal->role == ROLE_ADMIN ||
           (principal->role && text_equals(owner, principal->name));
}
