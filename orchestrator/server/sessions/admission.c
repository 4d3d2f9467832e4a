#include "orchestrator/server/sessions/admission.h"

#include "orchestrator/server/profiles/checkout.h"
#include "profiles/context.h"

static const char *identity_of_project(const struct identities *identities,
                                       const struct principal *principal,
                                       const struct session_options *options, struct error *err) {
    const char *name = identities_choose_project(identities, principal, options->project, err);
    if (!name) {
        error_prefix(err, "projectId");
        return NULL;
    }
    if (options->identity && !text_equals(options->identity, name)) {
        error_set(err, ERR_INVALID,
                  "projectId: it stands for the identity \"%s\", but \"%s\" is named too; "
                  "give one of them",
                  name, options->identity);
        return NULL;
    }
    return name;
}

static const struct identity *choose_identity(const struct identities *identities,
                                              const struct principal *principal,
                                              const struct session_options *options,
                                              struct error *err) {
    const char *name = options->identity ?: principal_own_identity(principal);
    if (options->project)
        name = identity_of_project(identities, principal, options, err);
    if (!name)
        return NULL;
    if (!principal_opens(principal, name)) {
        error_set(err, ERR_DENIED,
                  "this key does not open the identity \"%s\"; name one that it does", name);
        return NULL;
    }
    return identities_require(identities, name, err);
}

/* POST /v1/contexts makes a context in order to keep a login. So a session may save such a context
 * unless the policy forbids that, and any other only if the policy allows it. */
static bool may_persist(const struct policy *policy, const char *context) {
    return policy->profile.has_persist ? policy->profile.persist : context_is_generated(context);
}

static bool check_options(const struct session_options *options, const struct policy *policy,
                          struct error *err) {
    if (policy->limits.has_timeout && options->timeout_seconds > policy->limits.timeout_seconds)
        return error_set(
            err, ERR_INVALID,
            "timeout: the identity \"%s\" allows at most %lld seconds; ask for less, or "
            "raise limits.timeoutSeconds in its policy",
            policy->name, (long long)policy->limits.timeout_seconds);
    if (options->persist && !may_persist(policy, options->context))
        return error_set(err, ERR_INVALID,
                         "persist: the identity \"%s\" does not keep what sessions change; set "
                         "profile.persist in its policy",
                         policy->name);
    if (options->has_video && options->video != policy->recording.video)
        return error_set(
            err, ERR_INVALID,
            "browserSettings.recordSession: the identity \"%s\" has video %s; leave it "
            "out, or change recording.video in its policy",
            policy->name, policy->recording.video ? "on" : "off");
    if (options->declines_proxies && policy->egress.proxies.count)
        return error_set(
            err, ERR_INVALID,
            "proxies: a session cannot go round the proxies of the identity \"%s\"; leave "
            "it out, or change egress.proxies in its policy",
            policy->name);
    return true;
}

/* A proxy without its password would fail every request, so the client hears of that now. */
static bool check_proxies(const struct policy *policy, const json_t *secrets, struct error *err) {
    struct proxy proxy;
    for (size_t i = 0; i < policy->egress.proxies.count; i++)
        if (!proxy_from_entry(&policy->egress.proxies.items[i], secrets, &proxy, err))
            return false;
    return true;
}

static bool check_rerun(const struct session_options *options, struct error *err) {
    if (!options->rerun && (options->rerun_id || options->repeat))
        return error_set(err, ERR_INVALID,
                         "a re-run needs the id of a session as \"rerun\" in POST /v1/sessions");
    if (options->rerun && options->persist)
        return error_set(err, ERR_INVALID, "persist: a re-run saves no profile; leave it out");
    return true;
}

/* A re-run gets none of the real values. A seed for one-time codes still has to be base32. */
static json_t *stand_in_secrets(const struct policy *policy) {
    json_t *secrets = json_object();
    for (size_t i = 0; i < policy->secrets.count; i++)
        json_object_set_new(secrets, policy->secrets.items[i].name,
                            json_string(policy->secrets.items[i].totp ? "STANDINSTANDINSTANDINAAA"
                                                                      : "Stand-in-for-a-secret-1"));
    return secrets;
}

/* An uploaded archive can put any page at any origin. So it gets the profile only where the policy
 * lets clients supply responses anyway. */
static int64_t profile_version_for(const struct identity *identity,
                                   const struct rerun_source *rerun) {
    if (!rerun)
        return CHECKOUT_LATEST;
    int64_t version = json_int_or(rerun->about, "profile.version", 0);
    bool may_have = text_equals(json_text_at(rerun->about, "identity"), identity->name) &&
                    (!rerun->is_uploaded || identity->policy->interception.allow);
    return may_have && version > 0 ? version : 0;
}

bool admission_decide(const struct identities *identities, const struct principal *principal,
                      const struct session_options *options, enum admit_as as, struct admitted *out,
                      struct error *err) {
    const struct identity *identity = choose_identity(identities, principal, options, err);
    if (!identity)
        return false;
    if (identity_is_paused(identity))
        return error_set(err, ERR_DENIED,
                         "the identity \"%s\" has been paused since %s; an admin can resume it",
                         identity->name, json_text_or(identity->pause, "time", ""));
    const struct policy *policy = identity->policy;
    if (as == ADMIT_CDP_CLIENT && !policy->cdp.allow)
        return error_set(err, ERR_DENIED, POLICY_NO_CDP);
    if (options->rerun && options->rerun->is_uploaded && !policy->scripts.allow)
        return error_set(err, ERR_DENIED,
                         "scripts.allow is false for this identity, and an uploaded archive can "
                         "hold any script; run a stored session again instead");
    bool persists =
        !options->rerun && (options->has_context ? options->persist : policy->profile.persist);
    *out = (struct admitted){
        .principal = principal,
        .identity = identity,
        .options = options,
        .is_login = as == ADMIT_LOGIN,
        .saves_profile = as == ADMIT_LOGIN || persists,
        .timeout_seconds = options->timeout_seconds ?: policy->limits.timeout_seconds,
        .profile_version = profile_version_for(identity, options->rerun),
        .secrets = options->rerun ? stand_in_secrets(policy)
                                  : identities_open_secrets(identities, identity, err),
    };
    if (!out->secrets || !check_rerun(options, err) || !check_options(options, policy, err))
        return false;
    if (!options->rerun && !check_proxies(policy, out->secrets, err))
        return false;
    if (!extension_rules_check(policy, identity->extensions, err) ||
        !identities_check_packages(identities, identity, err))
        return false;
    struct viewport viewport = {options->viewport.width ?: policy->browser.viewport.width,
                                options->viewport.height ?: policy->browser.viewport.height};
    launch_settings_init(&out->launch, policy, &viewport);
    if (!options->rerun && !identities_add_certificates(identities, identity, &out->launch, err))
        return false;
    return launch_settings_add_extensions(&out->launch, identity->name, identity->extensions, err);
}

void admitted_clear(struct admitted *admitted) {
    json_decref(admitted->secrets);
    launch_settings_clear(&admitted->launch);
}
