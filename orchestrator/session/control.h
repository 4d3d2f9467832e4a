/* The host's socket, and its control channel to the server.
 *
 * From the server: "launch" {plan}; "begin" {session, policy, secrets, profile, timeoutSeconds,
 * allowedDomains, serverPort}; "end" {reason, message, key}; "checkpointed" {version} or {message};
 * "keyRevoked" {key}; and those that have an "ask" number and get an "answer" with it: "report",
 * "upload", "screen", "steer" and "decide".
 * To the server: "ready"; "started"; "checkpoint"; "answer"; "attention" and "event" (notices.h);
 * "ending" {ending}. The channel closes when the session's files are complete.
 *
 * A host that has not begun ends with its control channel. One that has goes on, and a restarted
 * server connects again. */
#pragma once
#include "orchestrator/session/session.h"

struct control *control_new(struct session *session);
void control_send(struct control *control, json_t *note); /* takes it; lost if no server is there */
void control_answer(struct control *control, const json_t *asked,
                    json_t *answer); /* takes `answer` */
void control_refuse(struct control *control, const json_t *asked,
                    const struct error *why); /* {kind, message} */
bool control_has_server(const struct control *control);
void control_finish(struct control *control); /* lets the process end */
void control_free(struct control *control);
