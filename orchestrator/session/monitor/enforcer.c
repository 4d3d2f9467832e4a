#include "orchestrator/session/monitor/enforcer.h"

#include "base/memory.h"

struct enforcer {
    struct session *session;
    struct data_flow *data_flow;
    struct unusual *unusual;
    struct quarantine *quarantine;
};

/* The finding that the policy takes most seriously. */
struct objection {
    enum monitor_action action;
    const char *key;
    char finding[320];
};

static const enum flag_kind quarantining[] = {FLAG_HIDDEN_TEXT, FLAG_UNUSUAL};

static bool intervenes(const struct enforcer *enforcer, enum flag_kind kind) {
    return flags_action(enforcer->session, kind) > MONITOR_FLAG;
}

/* `finding` may be NULL. */
static void weigh(const struct enforcer *enforcer, struct objection *objection, enum flag_kind kind,
                  const char *finding) {
    enum monitor_action action = flags_action(enforcer->session, kind);
    if (!finding || action <= objection->action)
        return;
    objection->action = action;
    objection->key = flags_policy_key(kind);
    TEXT_SET(objection->finding, finding);
}

static void on_request(void *user, struct paused_request *paused) {
    struct enforcer *enforcer = user;
    struct objection objection = {.action = MONITOR_FLAG};
    weigh(enforcer, &objection, FLAG_DATA_FLOW,
          data_flow_check_request(enforcer->data_flow, paused));
    if (intervenes(enforcer, FLAG_UNUSUAL))
        weigh(enforcer, &objection, FLAG_UNUSUAL, unusual_check_request(enforcer->unusual, paused));
    for (size_t i = 0; i < COUNT(quarantining); i++)
        weigh(enforcer, &objection, quarantining[i],
              quarantine_check_request(enforcer->quarantine, quarantining[i], paused));
    if (objection.action == MONITOR_APPROVE) {
        TEXT_SET(paused->approval_rule, objection.key);
        TEXT_SET(paused->approval_reason, objection.finding);
    }
    if (objection.action <= MONITOR_APPROVE) {
        paused_request_pass(paused);
        return;
    }
    AUTO_FREE char *reason =
        memory_format("%s of the identity \"%s\" stopped it. %s", objection.key,
                      enforcer->session->policy->name, objection.finding);
    paused_request_refuse(paused, &(struct request_refusal){monitor_action_names[objection.action],
                                                            objection.key, reason, true});
}

/* The approver has been shown one finding, so only that one is settled. */
static void on_approved(void *user, const struct paused_request *paused) {
    struct enforcer *enforcer = user;
    if (!paused->approval_reason[0])
        return;
    data_flow_note_approved(enforcer->data_flow, paused);
    unusual_note_approved(enforcer->unusual, paused);
    for (size_t i = 0; i < COUNT(quarantining); i++)
        if (text_equals(paused->approval_reason,
                        quarantine_check_write(enforcer->quarantine, quarantining[i])))
            quarantine_lift(enforcer->quarantine, quarantining[i]);
}

static void refuse_if_objected(const struct objection *objection, struct egress_verdict *verdict) {
    if (objection->action == MONITOR_FLAG)
        return;
    verdict->allowed = false;
    TEXT_SET(verdict->rule, objection->key);
    json_auto_t *remedy = json_sprintf("%s stopped it. %s", objection->key, objection->finding);
    TEXT_SET(verdict->remedy, json_string_value(remedy) ?: "the monitor stopped it");
}

static void on_host(void *user, const struct host *host, struct egress_verdict *verdict) {
    struct enforcer *enforcer = user;
    struct objection objection = {.action = MONITOR_FLAG};
    weigh(enforcer, &objection, FLAG_DATA_FLOW, data_flow_check_host(enforcer->data_flow, host));
    if (!policy_monitor_intervenes(enforcer->session->policy))
        return;
    weigh(enforcer, &objection, FLAG_UNUSUAL, unusual_check_host(enforcer->unusual, host));
    for (size_t i = 0; i < COUNT(quarantining); i++)
        weigh(enforcer, &objection, quarantining[i],
              quarantine_check_host(enforcer->quarantine, quarantining[i], host->name));
    refuse_if_objected(&objection, verdict);
    if (verdict->allowed)
        quarantine_note_reached(enforcer->quarantine, host->name);
}

static bool watches_messages(const struct enforcer *enforcer, const struct host *host) {
    return intervenes(enforcer, FLAG_DATA_FLOW) && data_flow_is_possible(enforcer->data_flow, host);
}

static void on_message(void *user, const struct host *host, bool *holds) {
    const struct enforcer *enforcer = user;
    *holds |= watches_messages(enforcer, host);
    for (size_t i = 0; i < COUNT(quarantining); i++)
        *holds |= quarantine_check_write(enforcer->quarantine, quarantining[i]) != NULL;
}

static void on_message_held(void *user, const struct host *host, bool is_reported,
                            struct egress_verdict *verdict) {
    static const char unread[] = "The browser did not report a WebSocket's message in time; close "
                                 "any dialog, and connect again";
    struct enforcer *enforcer = user;
    struct objection objection = {.action = MONITOR_FLAG};
    if (watches_messages(enforcer, host))
        weigh(enforcer, &objection, FLAG_DATA_FLOW,
              is_reported ? data_flow_check_websocket(enforcer->data_flow, host) : unread);
    for (size_t i = 0; i < COUNT(quarantining); i++)
        weigh(enforcer, &objection, quarantining[i],
              quarantine_check_write(enforcer->quarantine, quarantining[i]));
    refuse_if_objected(&objection, verdict);
}

static bool needs_every_request(void *user) {
    return policy_monitor_intervenes(((const struct enforcer *)user)->session->policy);
}

struct enforcer *enforcer_new(struct session *session, struct session_gate *gate,
                              struct approvals *approvals, struct data_flow *data_flow,
                              struct unusual *unusual, struct quarantine *quarantine) {
    static const struct session_gate_events gate_events = {
        .on_host = on_host, .on_message = on_message, .on_message_held = on_message_held};
    static const struct approvals_events approvals_events = {.on_approved = on_approved};
    struct enforcer *enforcer = memory_new(sizeof *enforcer);
    *enforcer = (struct enforcer){session, data_flow, unusual, quarantine};
    session_gate_subscribe(gate, &gate_events, enforcer);
    approvals_subscribe(approvals, &approvals_events, enforcer);
    return enforcer;
}

const struct part enforcer_part = {.free = free};
const struct request_handler enforcer_requests = {.needs_every_request = needs_every_request,
                                                  .on_request = on_request};
