#include "orchestrator/store/config_edits.h"

#include "base/clock.h"
#include "base/memory.h"
#include "identity/policy/extension_rules.h"
#include "tests/support/unit.h"

static struct error err;

/* Takes `value`. */
static bool edit(json_t *content, config_edit_fn *run, const char *name, json_t *value) {
    json_auto_t *taken = value;
    struct config_change change = {"admin", "bot", "shop", name, taken};
    return config_edit(content, run, &change, &err);
}

static json_t *with_identity(void) {
    json_t *content = config_new(NULL);
    cr_assert(
        edit(content, config_apply_policy, NULL,
             json_pack("{s{ss s{ss}}}", "policy", "name", "shop", "browser", "engine", "full")));
    return content;
}

Test(config_edits, secrets_stop_at_the_limit_and_can_still_be_replaced) {
    json_auto_t *content = with_identity();
    for (int i = 0; i < POLICY_MAX_SECRETS; i++) {
        AUTO_FREE char *name = memory_format("s%d", i);
        cr_assert(edit(content, config_set_secret, name, json_string("box")));
    }
    cr_assert(edit(content, config_set_secret, "s0", json_string("another")));
    cr_assert_not(edit(content, config_set_secret, "extra", json_string("box")));
    cr_assert_eq(err.kind, ERR_CONFLICT);
}

Test(config_edits, extensions_stop_at_the_limit_and_can_still_be_replaced) {
    json_auto_t *content = with_identity();
    for (int i = 0; i <= EXTENSION_MAX_COUNT; i++) {
        AUTO_FREE char *name = memory_format("e%d", i % EXTENSION_MAX_COUNT);
        cr_assert(edit(content, config_install_extension, name, json_pack("{ss}", "name", name)));
    }
    cr_assert_not(edit(content, config_install_extension, "x", json_pack("{ss}", "name", "x")));
    cr_assert_eq(err.kind, ERR_CONFLICT);
}

Test(config_edits, a_new_policy_drops_only_the_inline_credentials_of_the_last) {
    json_auto_t *content = with_identity();
    cr_assert(edit(content, config_set_secret, PROXY_SECRET_PREFIX "0", json_string("box")));
    cr_assert(edit(content, config_set_secret, "pin", json_string("box")));
    cr_assert(
        edit(content, config_apply_policy, NULL, json_pack("{s{ss}}", "policy", "name", "shop")));
    AUTO_FREE char *left = json_compact(json_at(config_identity(content, "shop"), "secrets"));
    cr_assert_str_eq(left, "{\"pin\":\"box\"}");
}

Test(config_edits, past_the_limit_of_sign_outs_the_oldest_sign_ins_end_and_none_revives) {
    json_auto_t *content = config_new(NULL);
    int64_t first_ms = clock_wall_ms() + 60000;
    for (int i = 0; i <= CONFIG_SIGN_OUTS_PER_KEY; i++) {
        AUTO_FREE char *id = memory_format("%d", i);
        cr_assert_not(config_is_signed_out(content, "bot", "older", first_ms - 1));
        cr_assert(edit(content, config_sign_out, id, json_integer(first_ms + i)));
    }
    cr_assert_eq(json_object_size(json_at(config_sign_outs(content, "bot"), "ids")),
                 CONFIG_SIGN_OUTS_PER_KEY);
    cr_assert(config_is_signed_out(content, "bot", "0", first_ms));
    cr_assert(config_is_signed_out(content, "bot", "older", first_ms - 1));
    cr_assert_not(config_is_signed_out(content, "bot", "newer", first_ms + 1));
}

Test(config_edits, an_excerpt_has_only_the_named_entries_and_shares_none) {
    json_auto_t *content = with_identity();
    json_put(content, "identities.other", json_object());
    json_auto_t *before = json_deep_copy(content);
    json_auto_t *excerpt = config_excerpt(content, &(struct config_change){.identity = "shop"});
    cr_assert_null(config_identity(excerpt, "other"));
    cr_assert(edit(excerpt, config_set_secret, "pin", json_string("box")));
    cr_assert(json_equal(content, before));
}
