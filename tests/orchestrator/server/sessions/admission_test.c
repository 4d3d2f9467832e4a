#include "orchestrator/server/sessions/admission.h"
#include "tests/orchestrator/server/sessions/fixture.h"

TestSuite(admission, .init = fixture_open, .fini = fixture_close, .timeout = 60);

#define MADE_CONTEXT "ctx-0123456789abcdef01234567"

static struct principal *asker;
static json_t *body;
static struct session_options options;
static struct admitted admitted;
static struct error err;

static void use_key(const char *role, const char *identities) {
    json_auto_t *names = unit_json(identities);
    principal_unref(asker);
    asker = principal_new("key", role, names, "", NULL);
}

static bool decide_as(enum admit_as as, const char *request) {
    if (!asker)
        use_key("admin", "[]");
    admitted_clear(&admitted);
    admitted = (struct admitted){0};
    json_decref(body);
    body = unit_json(request);
    return session_options_parse(body, &options, &err) &&
           admission_decide(fixture.identities, asker, &options, as, &admitted, &err);
}

static void assert_admitted(const char *request) {
    cr_assert(decide_as(ADMIT_AGENT, request), "%s: %s", request, err.message);
}

static void assert_refused(const char *request, enum error_kind kind, const char *words) {
    cr_assert_not(decide_as(ADMIT_AGENT, request), "%s was admitted", request);
    cr_assert_eq(err.kind, kind, "%s", err.message);
    assert_contains(err.message, words);
}

Test(admission, a_key_with_one_identity_gets_it_without_naming_it) {
    fixture_apply("{'name': 'shop'}");
    use_key("agent", "['shop']");
    assert_admitted("{}");
    cr_assert_str_eq(admitted.identity->name, "shop");
    use_key("agent", "[]");
    assert_admitted("{}");
    cr_assert_str_eq(admitted.identity->name, "default");
}

Test(admission, a_key_cannot_tell_which_other_identities_exist) {
    fixture_apply("{'name': 'shop'}");
    use_key("agent", "[]");
    assert_refused("{'identity': 'shop'}", ERR_DENIED, "does not open");
    assert_refused("{'identity': 'none'}", ERR_DENIED, "does not open");
    use_key("admin", "[]");
    assert_refused("{'identity': 'none'}", ERR_NOT_FOUND, "none");
}

Test(admission, a_key_that_was_revoked_while_it_waited_is_refused) {
    assert_admitted("{}");
    asker->role = 0;
    assert_refused("{}", ERR_DENIED, "does not open");
}

Test(admission, a_project_stands_for_an_identity) {
    fixture_apply("{'name': 'shop'}");
    assert_admitted("{'projectId': 'shop'}");
    cr_assert_str_eq(admitted.identity->name, "shop");
    assert_admitted("{'projectId': '01234567-89ab-cdef-0123-456789abcdef'}");
    cr_assert_str_eq(admitted.identity->name, "default");
    assert_refused("{'projectId': 'shop', 'identity': 'default'}", ERR_INVALID, "give one of them");
    assert_refused("{'projectId': 'none'}", ERR_NOT_FOUND, "projectId: ");
}

Test(admission, a_timeout_may_reach_the_policys_and_not_pass_it) {
    fixture_apply("{'name': 'default', 'limits': {'timeoutSeconds': 60}}");
    assert_admitted("{}");
    cr_assert_eq(admitted.timeout_seconds, 60);
    assert_admitted("{'timeout': 59}");
    cr_assert_eq(admitted.timeout_seconds, 59);
    assert_admitted("{'timeout': 60}");
    assert_refused("{'timeout': 61}", ERR_INVALID, "at most 60 seconds");
}

Test(admission, a_policy_without_a_timeout_allows_up_to_a_week) {
    assert_admitted("{}");
    cr_assert_eq(admitted.timeout_seconds, 900);
    assert_admitted("{'timeout': 604800}");
    assert_refused("{'timeout': 604801}", ERR_INVALID, "timeout");
}

Test(admission, a_request_may_decline_to_save_but_not_insist) {
    fixture_apply("{'name': 'default', 'profile': {'persist': true}}");
    assert_admitted("{}");
    cr_assert(admitted.saves_profile);
    cr_assert_str_eq(options.context, "default");
    assert_admitted("{'browserSettings': {'context': {'id': 'work'}}}");
    cr_assert_not(admitted.saves_profile);
    fixture_apply("{'name': 'default'}");
    assert_refused("{'browserSettings': {'context': {'persist': true}}}", ERR_INVALID, "persist");
}

Test(admission, a_made_context_is_saved_unless_the_policy_forbids_it) {
    const char *request =
        "{'browserSettings': {'context': {'id': '" MADE_CONTEXT "', 'persist': true}}}";
    assert_admitted(request);
    cr_assert(admitted.saves_profile);
    fixture_apply("{'name': 'default', 'profile': {'persist': false}}");
    assert_refused(request, ERR_INVALID, "persist");
}

Test(admission, a_login_saves_a_profile_that_agents_only_read) {
    fixture_apply("{'name': 'default', 'profile': {'persist': false}}");
    cr_assert(decide_as(ADMIT_LOGIN, "{}"));
    cr_assert(admitted.saves_profile && admitted.is_login);
}

Test(admission, a_request_cannot_turn_off_video_or_proxies) {
    assert_admitted("{'browserSettings': {'recordSession': true}, 'proxies': [{'type': 'none'}]}");
    assert_refused("{'browserSettings': {'recordSession': false}}", ERR_INVALID, "has video on");
    fixture_apply("{'name': 'default', 'egress': {'proxies': [{'server': 'http://p.test:1'}]}}");
    assert_admitted("{'proxies': false}");
    assert_refused("{'proxies': [{'type': 'none'}]}", ERR_INVALID, "cannot go round the proxies");
}

Test(admission, the_policy_completes_a_viewport_with_one_side) {
    fixture_apply("{'name': 'default', 'browser': {'viewport': {'width': 800, 'height': 600}}}");
    assert_admitted("{'browserSettings': {'viewport': {'height': 3840}}}");
    cr_assert_eq(admitted.launch.viewport.width, 800);
    cr_assert_eq(admitted.launch.viewport.height, 3840);
    assert_refused("{'browserSettings': {'viewport': {'height': 3841}}}", ERR_INVALID, "height");
}
