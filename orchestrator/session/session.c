#include "orchestrator/session/session.h"

#include "base/memory.h"
#include "orchestrator/session/agent/command_policy.h"
#include "orchestrator/session/agent/secret_fill.h"
#include "orchestrator/session/agent/session_commands.h"
#include "orchestrator/session/agent/tool_commands.h"
#include "orchestrator/session/archive/response_capture.h"
#include "orchestrator/session/archive/script_capture.h"
#include "orchestrator/session/archive/step_capture.h"
#include "orchestrator/session/browser/touch_emulation.h"
#include "orchestrator/session/cookies/cookie_commands.h"
#include "orchestrator/session/files/request_uploads.h"
#include "orchestrator/session/files/upload_staging.h"
#include "orchestrator/session/monitor/enforcer.h"
#include "orchestrator/session/monitor/hidden_text.h"
#include "orchestrator/session/monitor/page_text.h"
#include "orchestrator/session/network/client_interception.h"
#include "orchestrator/session/network/resource_loads.h"
#include "orchestrator/session/network/response_redaction.h"
#include "orchestrator/session/network/rule_waker.h"
#include "orchestrator/session/network/secret_injection.h"
#include "orchestrator/session/operator/input_prompts.h"
#include "orchestrator/session/operator/operator_commands.h"
#include "orchestrator/session/operator/passkeys.h"
#include "orchestrator/session/operator/password_prompts.h"
#include "orchestrator/session/operator/server_events.h"
#include "orchestrator/session/operator/viewers.h"
#include "orchestrator/session/page/page_log.h"
#include "orchestrator/session/rerun/page_setup.h"
#include "orchestrator/session/rerun/repeater.h"
#include "orchestrator/session/rerun/socket_replay.h"
#include "orchestrator/session/standby.h"
#include "orchestrator/session/startup.h"

/* This is one function, so that the compiler sees to it that no part is used before it is built. A
 * new part needs a line in the first half, and a row in the table of parts. */
void session_build(struct session *session, struct parts *parts, uv_loop_t *loop) {
    session_init(session, loop);

    /* core/ */
    struct server_channel *server = server_channel_new(loop, SESSION_SOCKET_FD);
    struct masking *masking = masking_new(session);
    struct watchdog *watchdog = watchdog_new(session);
    session->journal = journal_new(session, masking, watchdog);
    struct disk_sync *sync = disk_sync_new(session);
    struct usage *usage = usage_new(session, server, watchdog);
    struct flags *flags = flags_new(session);
    struct sandbox_reports *reports = sandbox_reports_new(session, watchdog);

    /* browser/ */
    struct interceptor *interceptor = interceptor_new(session);
    struct refusals *refusals = refusals_new(interceptor);
    struct tabs *tabs = tabs_new(session, watchdog);
    struct extensions *extensions = extensions_new(session, tabs, interceptor);
    struct navigations *navigations = navigations_new(session, tabs, extensions);
    struct dialogs *dialogs = dialogs_new(session, tabs);
    struct touch_emulation *touch = touch_emulation_new(session);

    /* page/ */
    struct observer *observer = observer_new(session, tabs);
    struct documents *documents = documents_new(session, masking, tabs);
    struct script_attribution *attribution = script_attribution_new(observer);
    struct typing *typing = typing_new(session, masking, tabs, observer);
    struct page_log *page_log = page_log_new(session, masking, tabs, observer, typing, attribution);

    /* video/ */
    struct covers *covers = covers_new(session, documents);
    struct frame_queue *frames = frame_queue_new(loop, covers);
    struct recording *recording = recording_new(session, frames, sync, usage);
    struct screencast *screencast = screencast_new(session, tabs, frames, recording);
    struct stills *stills = stills_new(session, tabs, documents, frames, recording, screencast);
    struct last_frame *last_frame = last_frame_new(loop, frames, recording, screencast, stills);

    /* cookies/ */
    struct jar *jar = jar_new(session);
    struct jar_file *jar_file = jar_file_new(session, jar);
    struct cookie_placeholders *placeholders = cookie_placeholders_new(jar);
    struct remember_me *tokens = remember_me_new(session, jar);
    struct login_rotation *rotation = login_rotation_new(server);
    struct jar_reader *jar_reader =
        jar_reader_new(session, jar, jar_file, placeholders, tokens, rotation);
    struct cookie_loader *loader = cookie_loader_new(session, jar, jar_reader, tokens);
    struct cookie_restore *restore =
        cookie_restore_new(session, jar, jar_file, loader, tokens, rotation);
    struct cookie_commands *cookie_commands =
        cookie_commands_new(session, jar, jar_reader, loader, placeholders);

    /* storage/ */
    struct storage_tab *storage_tab = storage_tab_new(session, interceptor, parts);
    struct context_storage *contexts = context_storage_new(session, tabs, storage_tab);
    struct profile *profile =
        profile_new(session, server, jar_file, jar_reader, restore, storage_tab, contexts);

    /* files/ */
    struct file_log *file_log = file_log_new(session->journal, refusals);
    struct downloads *downloads = downloads_new(session, file_log);
    struct upload_checker *checker = upload_checker_new(session, file_log);
    struct attachments *attachments = attachments_new(session, downloads, checker);
    struct upload_staging *staging =
        upload_staging_new(session, server, file_log, checker, attachments);
    struct page_files *page_files = page_files_new(session, observer, file_log, checker);
    struct request_uploads *uploads =
        request_uploads_new(session, checker, attachments, page_files);

    /* network/ */
    struct request_policy *request_policy = request_policy_new(session, tabs, flags);
    struct approvals *approvals = approvals_new(session, server, masking, tabs);
    struct secret_injection *secrets = secret_injection_new(session, attachments, refusals);
    struct response_redaction *redaction = response_redaction_new(session);
    struct resource_loads *loads = resource_loads_new(session, tabs);
    struct request_log *request_log =
        request_log_new(session, watchdog, tabs, interceptor, attribution);
    struct client_interception *interception =
        client_interception_new(session, request_log, refusals);
    struct websocket_paths *paths = websocket_paths_new(request_policy);
    struct session_gate *gate = session_gate_new((struct session_gate_needs){
        session, server, watchdog, usage, interceptor, refusals, tabs, request_policy, paths});
    struct rule_waker *waker = rule_waker_new(session, tabs, request_policy, gate);

    /* monitor/ */
    struct page_text *page_text = page_text_new(session, tabs);
    struct quarantine *quarantine = quarantine_new(session);
    struct data_flow *data_flow = data_flow_new(session, tabs, interceptor, observer, flags);
    struct hidden_text *hidden_text = hidden_text_new(session, observer, flags, quarantine);
    struct unusual *unusual = unusual_new(session, usage, gate, flags, quarantine);
    struct enforcer *enforcer =
        enforcer_new(session, gate, approvals, data_flow, unusual, quarantine);

    /* archive/ */
    struct spooler *spooler = spooler_new(session);
    struct sensitive_capture *sensitive =
        sensitive_capture_new(session, spooler, masking, tabs, observer, typing, jar);
    struct sent_capture *sent = sent_capture_new(session, spooler, sensitive, tabs, request_log);
    struct response_capture *responses = response_capture_new(session, spooler, tabs);
    struct script_capture *scripts = script_capture_new(session, spooler);
    step_capture_begin(session, spooler);

    /* rerun/ */
    struct replayer *replayer = replayer_new(session, sent);
    struct socket_replay *socket_replay = socket_replay_new(session, replayer, gate);
    struct page_setup *page_setup = page_setup_new(session, tabs, spooler, replayer);
    struct repeater *repeater =
        repeater_new(session, tabs, navigations, dialogs, observer, replayer);

    /* operator/ */
    struct handoff *handoff = handoff_new(session);
    struct takeover *takeover = takeover_new(session, dialogs, typing, handoff);
    struct operator_input *input = operator_input_new(tabs, takeover);
    struct prompts *prompts = prompts_new(session, tabs, takeover);
    struct input_prompts *input_prompts =
        input_prompts_new(session, tabs, observer, attachments, prompts);
    struct password_prompts *passwords =
        password_prompts_new(session, masking, tabs, interceptor, prompts);
    struct passkeys *passkeys = passkeys_new(session, tabs, observer, prompts);
    struct clipboard *clipboard = clipboard_new(session, server, tabs, observer, takeover);
    struct operator_commands *operator_commands = operator_commands_new(
        session, server, tabs, navigations, dialogs, takeover, input, prompts, clipboard);
    struct viewers *viewers =
        viewers_new(session, server, frames, recording, screencast, takeover, input);
    struct server_events *server_events =
        server_events_new(session, server, usage, file_log, approvals, handoff, takeover);

    /* agent/ */
    struct command_log *command_log = command_log_new(session, masking, usage, tabs);
    struct commands *commands =
        commands_new(session, command_log, downloads, contexts, loader, jar_reader);
    struct session_commands *session_commands = session_commands_new(session, usage, refusals);
    struct secret_fill *fill = secret_fill_new(session, tabs);
    struct client_timeouts *timeouts =
        client_timeouts_new(session, server, dialogs, approvals, handoff);
    struct clients *clients = clients_new(session, server, tabs, downloads, handoff, timeouts);
    struct tool_commands *tools = tool_commands_new(session, clients);
    struct extension_endpoint *endpoint = extension_endpoint_new(session, extensions, clients);

    struct standby *standby = standby_new(session, server, tabs, screencast, downloads, approvals);
    struct shutdown *shutdown = shutdown_new(
        (struct shutdown_needs){session, parts, server, masking, watchdog, usage, last_frame, gate,
                                contexts, jar_reader, extensions, profile});
    struct startup *startup = startup_new(
        (struct startup_needs){session, parts, server, recording, extensions, profile, gate,
                               commands, clients, endpoint, shutdown, replayer, reports});

    /* A request goes down this table, and its response comes back up. */
    const struct request_row request_rows[] = {
        {&cookie_loader_requests, loader},
        {&context_storage_requests, contexts},
        {&request_policy_requests, request_policy},
        {&enforcer_requests, enforcer},
        {&request_uploads_requests, uploads}, /* an approver is asked only about what may be sent */
        {&replayer_requests, replayer},       /* in a re-run, no request gets further */
        {&approvals_requests, approvals},
        {&secret_injection_requests, secrets}, /* no handler above it sees a secret's value */
        {&response_redaction_requests, redaction},
        {&sent_capture_requests, sent},
        {&resource_loads_requests, loads},
        {&rule_waker_requests, waker}, /* it sees each response first */
    };
    interceptor_set_handlers(interceptor, request_rows, COUNT(request_rows));

    /* A client's command goes down this table, and so does each reply or event for a client. */
    const struct command_row command_rows[] = {
        {&script_capture_commands, scripts},
        {&client_timeouts_commands, timeouts},
        {&script_attribution_commands, attribution},
        {&observer_commands, observer},
        {&takeover_commands, takeover},
        {&password_prompts_commands, passwords},
        {&passkeys_commands, passkeys},
        {&storage_tab_commands, storage_tab},
        {&jar_reader_commands, jar_reader},
        {&cookie_commands_handler, cookie_commands},
        {&command_policy_commands, session}, /* the filters below it see no cookie or secret */
        {&extensions_commands, extensions},
        {&attachments_commands, attachments},
        {&page_files_commands, page_files},
        {&touch_emulation_commands, touch},
        {&covers_commands, covers},
        {&navigations_commands, navigations},
        {&tabs_commands, tabs},
        {&client_interception_commands, interception},
        {&secret_injection_commands, secrets},
        {&resource_loads_commands, loads},
        {&profile_save_commands, profile},
        {&handoff_commands, handoff},
        {&secret_fill_commands, fill},
        {&session_commands_handler, session_commands},
        {&tool_commands_handler, tools},
        {&clients_commands, clients},
        {&refusals_commands, refusals},
    };
    commands_set_handlers(commands, command_rows, COUNT(command_rows));

    /* The parts start, and see the browser's events, from the top. They stop from the bottom. */
    const struct part_row part_rows[] = {
        {&storage_tab_part, storage_tab}, /* no other part may learn of its tab */
        {&commands_part, commands},       /* the rows below see only the host's own events */
        {&server_channel_part, server},
        {&masking_part, masking},
        {&journal_part, session->journal},
        {&spooler_part, spooler},
        {&disk_sync_part, sync},
        {&usage_part, usage},
        {&flags_part, flags},
        {&watchdog_part, watchdog},
        {&recording_part, recording},
        {&screencast_part, screencast},
        {&documents_part,
         documents}, /* it takes its reports before the observer would parse them */
        {&covers_part, covers},
        {&frame_queue_part, frames},
        {&stills_part, stills},
        {&last_frame_part, last_frame},
        {&interceptor_part, interceptor},
        {&refusals_part, refusals},
        {&jar_part, jar},
        {&jar_file_part, jar_file},
        {&cookie_placeholders_part, placeholders},
        {&remember_me_part, tokens},
        {&login_rotation_part, rotation},
        {&jar_reader_part, jar_reader},
        {&cookie_loader_part, loader},
        {&cookie_restore_part, restore}, /* its entry comes before the first tab's */
        {&cookie_commands_part, cookie_commands},
        {&context_storage_part, contexts},
        {&profile_part, profile},
        {&file_log_part, file_log},
        {&upload_checker_part, checker},
        {&downloads_part, downloads},
        {&attachments_part, attachments},
        {&upload_staging_part, staging},
        {&page_files_part, page_files},
        {&request_uploads_part, uploads},
        {&extensions_part, extensions},
        {&websocket_paths_part, paths},
        {&tabs_part, tabs},
        {&navigations_part, navigations},
        {&dialogs_part, dialogs},
        {&touch_emulation_part, touch},
        {&observer_part, observer},
        {&script_attribution_part, attribution},
        {&typing_part, typing},
        {&page_log_part, page_log},
        {&request_policy_part, request_policy},
        {&approvals_part, approvals},
        {&secret_injection_part, secrets},
        {&response_redaction_part, redaction},
        {&resource_loads_part, loads},
        {&request_log_part, request_log},
        {&client_interception_part, interception},
        {&rule_waker_part, waker},
        {&page_text_part, page_text},
        {&quarantine_part, quarantine},
        {&data_flow_part, data_flow},
        {&hidden_text_part, hidden_text},
        {&unusual_part, unusual}, /* it judges the last entries of the request log too */
        {&enforcer_part, enforcer},
        {&sensitive_capture_part, sensitive},
        {&sent_capture_part, sent},
        {&response_capture_part, responses},
        {&script_capture_part, scripts},
        {&repeater_part, repeater}, /* it counts the divergence that the next row may log */
        {&replayer_part, replayer},
        {&socket_replay_part, socket_replay},
        {&page_setup_part, page_setup},
        {&handoff_part, handoff},
        {&takeover_part, takeover},
        {&operator_input_part, input},
        {&prompts_part, prompts},
        {&input_prompts_part, input_prompts},
        {&password_prompts_part, passwords},
        {&passkeys_part, passkeys},
        {&clipboard_part, clipboard},
        {&operator_commands_part, operator_commands},
        {&viewers_part, viewers},
        {&server_events_part, server_events},
        {&command_log_part, command_log},
        {&session_commands_part, session_commands},
        {&secret_fill_part, fill},
        {&tool_commands_part, tools},
        {&extension_endpoint_part, endpoint},
        {&sandbox_reports_part, reports},
        {&shutdown_part, shutdown},
        {&startup_part, startup},
        {&standby_part, standby},
        {&client_timeouts_part, timeouts},
        {&clients_part, clients},   /* they are held before any other part's stop replies to them */
        {&session_gate_part, gate}, /* the gate opens last */
    };
    parts_set(parts, part_rows, COUNT(part_rows));
}
