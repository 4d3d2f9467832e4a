#include "orchestrator/wire/session_config.h"

#include <criterion/criterion.h>

/* As the released server writes it. */
static json_t *begin_message(void) {
    json_t *message = json_loads(
        "{\"type\": \"begin\", \"secrets\": {\"pin\": \"1234\"}, \"timeoutSeconds\": 60,"
        " \"session\": {\"id\": \"s1\", \"key\": \"bot\", \"keepAlive\": true},"
        " \"policy\": {\"name\": \"shop\", \"limits\": {\"idleSeconds\": 7}},"
        " \"serverPort\": 7400, \"allowedDomains\": [\"shop.test\"], \"diskLowBytes\": 4096,"
        " \"spoolKey\": \"00ff\", \"profile\": {\"context\": \"default\", \"version\": 3}}",
        0, NULL);
    json_put(message, "profile.jarKey", vault_key_to_json(&(struct vault_key){.key = {42}}));
    return message;
}

Test(session_config, reads_every_field_and_writes_the_same_message) {
    json_auto_t *message = begin_message();
    AUTO_SESSION_CONFIG struct session_config config = {0};
    struct error err;
    cr_assert(session_config_from_json(message, &config, &err), "%s", err.message);
    cr_expect_str_eq(session_config_id(&config), "s1");
    cr_expect_str_eq(session_config_key(&config), "bot");
    cr_expect(session_config_keeps_alive(&config));
    cr_expect_not(session_config_is_login(&config));
    cr_expect_eq(config.policy->limits.idle_seconds, 7);
    cr_expect(config.profile.has_jar_key);
    cr_expect_eq(config.profile.jar_key.key[0], 42);
    cr_expect_not(config.profile.has_write_key);
    json_auto_t *written = session_config_to_json(&config);
    cr_expect(json_equal(written, message));
}

Test(session_config, refuses_a_message_without_its_session_or_policy) {
    const char *const needed[] = {"session", "policy"};
    for (size_t i = 0; i < 2; i++) {
        json_auto_t *message = begin_message();
        struct session_config config;
        struct error err;
        json_object_del(message, needed[i]);
        cr_expect_not(session_config_from_json(message, &config, &err), "%s", needed[i]);
    }
}

Test(session_config, refuses_a_key_that_cannot_be_read) {
    json_auto_t *message = begin_message();
    struct session_config config;
    struct error err;
    json_put(message, "profile.writeKey", json_string("short"));
    cr_expect_not(session_config_from_json(message, &config, &err));
    cr_expect_not(config.profile.has_jar_key);
}
