/* The routes that serve what a session left: its log, video, files and bundle. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_actions(struct server *server, struct request *request, struct error *err);
bool api_logs(struct server *server, struct request *request, struct error *err);
bool api_downloads(struct server *server, struct request *request, struct error *err);
bool api_video(struct server *server, struct request *request, struct error *err);
bool api_files_list(struct server *server, struct request *request, struct error *err);
bool api_file_get(struct server *server, struct request *request, struct error *err);
bool api_evidence(struct server *server, struct request *request, struct error *err);
bool api_verify(struct server *server, struct request *request, struct error *err);
bool api_export(struct server *server, struct request *request, struct error *err);
