/* The messages between the server and a session's host. Each is a JSON object on a channel
 * (base/os/channel.h), and its "type" is one of the names below. A field marked ? may be absent.
 *
 * A host outlives the server, also across an upgrade. So a name or a field never changes its
 * meaning, and each side ignores what it does not know. */
#pragma once

/* Greetings. The first message on each connection to the host's socket says what it is for. */

/* The control channel, which replaces any earlier one. A host whose session is not running yet ends
 * when this channel closes. A running one goes on, and a restarted server connects again. The host
 * closes the channel when the session's files are complete. */
#define MESSAGE_CONTROL "control"
/* {key, extension?, page?, errand?, tools?}: a CDP client, whose CDP messages travel as the
 * channel's data. `extension` names the extension that dialled from inside the browser. With
 * `page`, a target's id or "current", the client is attached to that page alone. With `errand`,
 * which is {method, params?}, the client stands for one discovery request, such as /json/list.
 * `tools` marks vitrine-tools, which is the only client that cdp.allow does not concern. */
#define MESSAGE_CLIENT "client"
/* {key}: a live viewer. recorder/live/live.h describes the rest of that conversation. */
#define MESSAGE_VIEWER "viewer"

/* Control channel, from the server to the host. */

#define MESSAGE_LAUNCH "launch" /* {plan}: start the browser; see launch_plan.h */
#define MESSAGE_BEGIN "begin"   /* start the session; session_config.h has the fields */
#define MESSAGE_END "end"       /* {reason?, message?, key?}; the default reason is "released" */
#define MESSAGE_KEY_REVOKED "keyRevoked" /* {key}: that key loses its viewers and its control */
/* {version} or {message}: the outcome of MESSAGE_CHECKPOINT. */
#define MESSAGE_CHECKPOINTED "checkpointed"
/* {save}: the fields of a profile.save entry, which the host writes to the action log. */
#define MESSAGE_SAVED "saved"

/* Control channel, questions from the server. Each carries a number in "ask". The host replies with
 * MESSAGE_ANSWER, which has that number and either the fields after the arrow or a refusal. */

#define MESSAGE_REPORT "report" /* {} -> {usage, files} */
/* {spool, contentType?, key} -> {file, browserPath}. `spool` names a file in the session's folder
 * that holds the request's body. */
#define MESSAGE_UPLOAD "upload"
/* {known} -> {number, jpeg?}: the newest picture, without `jpeg` if its number is `known`. */
#define MESSAGE_SCREEN "screen"
/* {key, action?, ...} -> {state}: an operator's command, as the body
 * of POST /v1/sessions/ID/control. Without `action` it only reads the state. */
#define MESSAGE_STEER "steer"
/* {key, id, decision, reason?} -> {state}: approve or deny a request that waits. */
#define MESSAGE_DECIDE "decide"

/* Control channel, from the host to the server. */

#define MESSAGE_READY "ready"     /* the browser is up, and the host waits for MESSAGE_BEGIN */
#define MESSAGE_STARTED "started" /* the rules are in force and the gate is open */
/* {ask, ...}, or the refusal {ask, kind, message}, where `kind` is an enum error_kind. On the
 * channel of a discovery request it is {result} or {kind, message}. */
#define MESSAGE_ANSWER "answer"
/* The host has written the files of handover.h, and asks the server to make them a version. */
#define MESSAGE_CHECKPOINT "checkpoint"
/* From a session that only reads its profile. {expected: true}: the profile has a remember-me
 * token, which a site is likely to replace. {cookies: [{before, after}]}: sites have replaced these
 * stored login cookies. */
#define MESSAGE_ROTATED "rotated"
/* {holder, handoff, approvals, flags?}: who has control, what waits for a person and what has been
 * flagged, after each change. */
#define MESSAGE_ATTENTION "attention"
#define MESSAGE_STANDBY "standby" /* {frozen}: the browser has been frozen, or has woken */
#define MESSAGE_USAGE "usage"     /* {usage}: the session's use of resources so far */
/* {event, summary, entry}: a log entry that webhooks report. */
#define MESSAGE_EVENT "event"
#define MESSAGE_EVENT_FLAG "session.flagged" /* the event for a `flag` entry */
/* {ending: {status, reason, message?, key?}}: the session has begun to end. */
#define MESSAGE_ENDING "ending"

/* A client's channel. */

#define MESSAGE_ACCEPTED "accepted" /* to the server: the WebSocket upgrade may go ahead */
/* To the server: send the client nothing more until the session is sealed. */
#define MESSAGE_HOLD "hold"
#define MESSAGE_CLOSE "close"   /* to the server, {code, reason}: close the client's WebSocket */
#define MESSAGE_CLOSED "closed" /* to the host: the client closed its WebSocket cleanly */
